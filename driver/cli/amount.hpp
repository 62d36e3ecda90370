// An option for an amount of time or space.
#pragma once

#include "cli/options.hpp"
#include "model/error.hpp"

#include <cmath>

namespace testd {

/// A number from 0 to a million.
inline Option amount_option(std::string names, std::string value, std::string help, double& target) {
    auto option = number_option(std::move(names), std::move(value), std::move(help), target);
    option.take = [take = option.take, name = option.names, &target](const std::string& text) {
        take(text);
        if (std::isnan(target) || target < 0 || target > 1e6)
            throw UsageError(name + " takes 0 to 1000000, not " + text);
    };
    return option;
}

} // namespace testd
