#include "os/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "os/environment.h"
#include "os/posix/descriptor.h"

namespace gpuwhy::os {
namespace {

// With no locale at all, as in most containers and batch jobs, the terminal is still almost always UTF-8.
bool locale_is_utf8() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    if (const auto value = environment_variable(name); !value.empty())
      return contains_any(lowercase(value), {"utf-8", "utf8"});
  }
  return true;
}

}  // namespace

bool is_terminal(Stream stream) { return isatty(static_cast<int>(stream)) != 0; }

bool takes_escapes(Stream stream) { return is_terminal(stream) && environment_variable("TERM") != "dumb"; }

bool has_interactive_terminal() { return isatty(STDIN_FILENO) != 0 && takes_escapes(Stream::Out); }

Display display_of(Stream stream) {
  Display display{.colour = takes_escapes(stream) && environment_variable("NO_COLOR").empty(),
                  .unicode = locale_is_utf8()};
  winsize size{};
  if (ioctl(static_cast<int>(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    display.width = std::clamp<size_t>(size.ws_col, 40, 240);
  }
  return display;
}

Result<> write_stream(Stream stream, std::string_view bytes) { return write_all(static_cast<int>(stream), bytes); }

}  // namespace gpuwhy::os
