#pragma once

#include <string>
#include <string_view>

#include "base/time.h"

namespace gpuwhy::store {

// A reader, or a crash, finds the old content or the new, and never a part.
Result<> replace_file(const std::string& path, std::string_view content);

// Removes the files in `folder` whose names end in `ending`, and that were last written before `before`.
void remove_older_files(const std::string& folder, std::string_view ending, Time before);

}  // namespace gpuwhy::store
