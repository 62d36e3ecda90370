#include "store/footprints.hpp"
