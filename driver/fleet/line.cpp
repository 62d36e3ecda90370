#include "fleet/line.hpp"

#include "model/rough_size.hpp"
#include "process/random.hpp"

namespace testd {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t bulletin_bytes = std::size_t{4} << 20U;
constexpr std::size_t max_unsent_bytes = std::size_t{256} << 20U;

} // namespace

Ticket::Ticket(std::string_view server, double patience_s)
    : client_(server, patience_s), route_("hosts/" + random_hex()) {
    client_.keep_connection();
}

Admission Ticket::join(const Offer& offer) {
    const auto body = to_wire(offer);
    std::string answer;
    client_.await_daemon([&] { answer = client_.post(route_ + "/join", {}, body).body; });
    return read_answer([&] { return from_wire<Admission>(answer); });
}

Reply Ticket::send(const Bulletin& bulletin, const std::function<void()>& on_wait) {
    const auto body = to_wire(bulletin);
    std::string answer;
    client_.persist([&](bool&) { answer = client_.post(route_ + "/bulletins", {}, body).body; }, on_wait);
    return read_answer([&] { return from_wire<Reply>(answer); });
}

RunReport Ticket::report(Cases cases) {
    return client_.report_at(route_ + "/report", values_of(OwnReportQuery{cases == Cases::wrong}));
}

Line::Line(Ticket& ticket, Duration lease, std::function<void()> abandon, Stance stance)
    : ticket_(&ticket), beat_interval_(std::min<Duration>(1s, lease / 4)), abandon_(std::move(abandon)),
      stance_(stance), thread_([this] { work(); }) {}

std::variant<std::monostate, Assignment, Run> Line::await(Duration limit) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, limit, [this] { return assignment_ || end_ || error_; });
    if (error_) std::rethrow_exception(error_);
    if (end_) return *end_;
    if (assignment_) return *std::exchange(assignment_, {});
    return {};
}

void Line::send(Report report) {
    std::unique_lock lock(mutex_);
    if (auto* heartbeat = std::get_if<Heartbeat>(&report)) {
        oldest_case_ = std::move(heartbeat->oldest_case);
        return;
    }
    changed_.wait(lock, [this] { return unsent_bytes_ < max_unsent_bytes || end_ || error_; });
    if (is_revoked_ || end_ || error_) return;
    unsent_bytes_ += rough_size(report);
    unsent_.push_back(std::move(report));
    changed_.notify_all();
}

void Line::ask_for_lot(const std::function<void()>& reset) {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(is_revoked_, false)) reset();
    stance_ = Stance::free;
    changed_.notify_all();
}

void Line::leave(const Departure& departure) {
    if (!thread_.joinable()) return;
    {
        const std::scoped_lock lock(mutex_);
        stance_ = Stance::leaving;
        departure_ = departure;
    }
    changed_.notify_all();
    thread_.join();
}

Bulletin Line::next_bulletin() {
    Bulletin bulletin{.serial = ++serial_, .lot = lot_, .oldest_case = oldest_case_, .departure = departure_};
    const auto left_over = unsent_bytes_ - std::min(unsent_bytes_, bulletin_bytes);
    for (; unsent_bytes_ > left_over; unsent_.pop_front()) {
        unsent_bytes_ -= rough_size(unsent_.front());
        std::visit(Overloaded{[&](CaseResult& result) { bulletin.results.push_back(std::move(result)); },
                              [&](Problem& problem) { bulletin.problems.push_back(std::move(problem)); },
                              [&](Remark& remark) { bulletin.remarks.push_back(std::move(remark)); },
                              [&](LateProperties& late) { bulletin.properties.push_back(std::move(late)); },
                              [&](ChildLife& life) { bulletin.children.push_back(std::move(life)); }, [](auto&) {}},
                   unsent_.front());
    }
    bulletin.stance = unsent_.empty() ? stance_ : Stance::working;
    return bulletin;
}

void Line::take(Reply reply) {
    joined_ = reply.joined;
    present_ = reply.present;
    if (reply.end) {
        end_ = std::move(reply.end);
        abandon_();
    } else if (reply.revoked) {
        unsent_.clear();
        unsent_bytes_ = 0;
        if (stance_ != Stance::working) return;
        if (std::exchange(assignment_, {})) stance_ = Stance::free;
        if (stance_ == Stance::working && !std::exchange(is_revoked_, true)) abandon_();
    } else if (reply.assignment && stance_ == Stance::free) {
        lot_ = reply.lot;
        assignment_ = std::move(reply.assignment);
        stance_ = Stance::working;
    }
}

void Line::work() {
    const auto give_up_if_leaving = [this] {
        const std::scoped_lock lock(mutex_);
        if (stance_ == Stance::leaving) throw std::runtime_error("the daemon was not told that this host has left");
    };
    std::unique_lock lock(mutex_);
    try {
        for (bool has_left = false; !end_ && !has_left;) {
            // The daemon holds back its reply to a host that is free, so that one calls again at once.
            changed_.wait_for(lock, beat_interval_, [this] { return !unsent_.empty() || stance_ != Stance::working; });
            const auto bulletin = next_bulletin();
            has_left = bulletin.stance == Stance::leaving;
            lock.unlock();
            auto reply = ticket_->send(bulletin, give_up_if_leaving);
            lock.lock();
            take(std::move(reply));
            changed_.notify_all();
        }
    } catch (const std::exception&) {
        if (!lock.owns_lock()) lock.lock();
        error_ = std::current_exception();
        abandon_();
        changed_.notify_all();
    }
}

} // namespace testd
