// Undoes, at an exit within a case, the capture of std::cout and its like that Catch2 does for its XML report.
//
// Catch2 frees the capturing buffer in an exit handler, and libstdc++ then flushes it, which would crash the process.
#pragma once

namespace testd::probe {

void remember_standard_streams();

/// Does nothing unless they were remembered.
void restore_standard_streams();

} // namespace testd::probe
