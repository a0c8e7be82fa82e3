#include "os/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "base/safe_text.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"

namespace gpuwhy::os {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";
std::atomic<bool> progress_on_screen = false;
std::function<void(std::string_view)> diversion;

// With no locale at all, as in most containers and batch jobs, the terminal is still almost always UTF-8.
bool locale_is_utf8() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    if (const auto value = environment_variable(name); !value.empty())
      return contains_any(lowercase(value), {"utf-8", "utf8"});
  }
  return true;
}

void erase_progress() {
  if (progress_on_screen.exchange(false)) write_all(STDERR_FILENO, kEraseLine);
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

Result<> print(std::string_view text, Stream stream) {
  erase_progress();
  if (auto done = write_all(static_cast<int>(stream), text); !done) {
    return fail("cannot write the output: {}", done.error().message);
  }
  return {};
}

void divert_messages(std::function<void(std::string_view)> take) { diversion = std::move(take); }

void tell(std::string_view message) {
  if (diversion) return diversion(message);
  std::string text = "gpuwhy: ";
  for (const std::string_view line : split(message, '\n')) text += printable(line) + '\n';
  print(text, Stream::Err);
}

ProgressLine::ProgressLine() : enabled_(takes_escapes(Stream::Err) && !diversion), next_draw_(uptime() + 500ms) {}

ProgressLine::~ProgressLine() { erase_progress(); }

bool ProgressLine::due() const { return enabled_ && uptime() >= next_draw_; }

void ProgressLine::show(std::string_view text) {
  next_draw_ = uptime() + 200ms;
  progress_on_screen = true;
  write_all(STDERR_FILENO, std::string(kEraseLine) + shortened(text, display_of(Stream::Err).width.value_or(80) - 1));
}

}  // namespace gpuwhy::os
