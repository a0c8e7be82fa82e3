#pragma once

#include <memory>
#include <string_view>

#include "os/input.h"

namespace gpuwhy::store {

// Whether these first bytes are gzip's or zstd's.
bool is_packed(std::string_view start);

// What `packed` holds, unpacked as it is read. A stream that is cut short or damaged ends there, with a note.
Result<std::unique_ptr<os::Input>> unpack(std::unique_ptr<os::Input> packed);

}  // namespace gpuwhy::store
