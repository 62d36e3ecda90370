// The kernels that nvcc has put into a program or library.
#pragma once

#include "impact/digest.hpp"
#include "impact/places.hpp"

namespace testd {

struct DeviceCode {
    /// By mangled name. A digest covers every architecture, the functions that the kernel calls, and the kernels that
    /// it launches.
    std::map<std::string, Digest, std::less<>> kernels;

    Digest rest = 0; ///< The device's data, and all that could not be placed.
};

/// `section` holds the fat binaries.
DeviceCode read_device_code(std::string_view section, const ProjectRoots& places);

} // namespace testd
