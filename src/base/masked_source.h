#pragma once

#include <string>
#include <string_view>

// For a job's source code. docs/operators/privacy.md has the rules.
namespace gpuwhy::inline base {

// One line of Python, printable and cut short, without its indentation and its comment. A string stays only if it reads
// as plain words and nothing on the line is named for a secret.
std::string masked_source(std::string_view line);

}  // namespace gpuwhy::inline base
