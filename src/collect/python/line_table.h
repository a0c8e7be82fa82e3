#pragma once

#include <cstdint>
#include <string_view>

namespace gpuwhy::collect::python {

// The line of the instruction that is `offset` bytes into a code object's bytecode, from that object's table in the
// format of Python 3.`minor`. It is the first line for code that has not begun, and 0 for an instruction that has none.
int line_at(int minor, std::string_view table, int first_line, int64_t offset);

}  // namespace gpuwhy::collect::python
