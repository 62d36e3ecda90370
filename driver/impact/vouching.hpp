// One footprint beside the inputs as they are now: which of its passes still hold, and why the others do not.
#pragma once

#include "impact/inputs.hpp"

namespace testd {

/// Why a case must run.
struct Need {
    std::string reason;
    bool is_direct = false; ///< The case itself uses what has changed.
};

class Vouching {
public:
    /// `inputs` outlives it. `entries` is the digest of the suite's present ones.
    Vouching(Footprint footprint, StoredFootprint origin, Inputs& inputs, Digest entries);

    /// Its digests and stamps are those of now, for all that has not changed.
    [[nodiscard]] const Footprint& footprint() const { return footprint_; }

    /// Whether nothing at all has changed, so that the suite would list the same cases.
    [[nodiscard]] bool has_listing() const { return has_listing_; }

    /// Null if the case is not among its passes.
    [[nodiscard]] const Pass* find(const std::string& name) const;

    /// Nothing if the pass holds.
    [[nodiscard]] std::optional<Need> check(const Pass& pass) const;

    /// Makes the result of a case whose pass holds.
    void vouch(const Pass& pass, CaseResult& result) const;

private:
    void check_facts(Inputs& inputs);
    void check_code(Inputs& inputs);
    [[nodiscard]] const std::string* first_changed(const PieceNumbers& pieces) const;

    Footprint footprint_;
    StoredFootprint origin_;
    std::unordered_map<std::string_view, const Pass*> passes_;
    bool has_listing_;
    std::string reason_for_all_;
    std::unordered_map<std::uint32_t, std::string> changed_; ///< By piece.
};

} // namespace testd
