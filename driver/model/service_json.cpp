// The daemon's own types as JSON text.

#include "model/service_fields.hpp"

namespace testd {

template std::string encode(const Page<Device>&);
template std::string encode(const Page<Token>&);
template std::string encode(const Rerun&);
template std::string encode(const std::string&);
template std::string encode(const Token&);
template std::string encode(const Upload&);
TESTD_JSON(Submission);

} // namespace testd
