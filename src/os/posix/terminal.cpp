#include "os/terminal.h"

#include <langinfo.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <cwchar>

#include "os/console.h"
#include "os/environment.h"
#include "os/posix/doorbell.h"
#include "os/signals.h"

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>

namespace gpuwhy::os {
namespace {

constexpr std::array kStopSignals{SIGINT, SIGTERM, SIGHUP};
constexpr std::array kFatalSignals{SIGQUIT, SIGILL,  SIGABRT, SIGFPE,  SIGSEGV, SIGBUS,
                                   SIGPIPE, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU};

// What a signal handler needs, since it may not call into ncurses.
termios settings_before;
std::array<char, 256> restoring_bytes;
size_t restoring_size = 0;

void restore_and_die(int number) {
  tcsetattr(STDOUT_FILENO, TCSANOW, &settings_before);
  [[maybe_unused]] const ssize_t written = write(STDOUT_FILENO, restoring_bytes.data(), restoring_size);
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void prepare_restoring_bytes(bool mouse) {
  std::string bytes = mouse ? "\x1b[?1006;1000l" : "";
  for (const char* capability : {"sgr0", "rmkx", "cnorm", "rmcup"}) {
    // It gives -1 only for a name that is not a string capability.
    if (const char* sequence = tigetstr(capability)) bytes += sequence;
  }
  restoring_size = bytes.copy(restoring_bytes.data(), restoring_bytes.size());
}

// The user's locale is often not installed in a container or on a cluster node.
bool choose_utf8_locale() {
  for (const char* name : {"", "C.UTF-8", "en_US.UTF-8"}) {
    if (std::setlocale(LC_CTYPE, name) != nullptr && std::string_view(nl_langinfo(CODESET)) == "UTF-8") return true;
  }
  return false;
}

// Text and background stay the terminal's own. The rest are mid-tones that can be read on white and on black.
void define_inks() {
  constexpr std::array<short, 6> kOf256{-1, 244, 35, 172, 197, 32};
  constexpr std::array<short, 6> kOf8{-1, -1, COLOR_GREEN, COLOR_MAGENTA, COLOR_RED, COLOR_CYAN};
  for (size_t ink = 1; ink < kOf256.size(); ++ink)
    init_pair(static_cast<short>(ink), (COLORS >= 256 ? kOf256 : kOf8)[ink], -1);
}

std::optional<Key> mouse_event() {
  MEVENT event{};
  if (getmouse(&event) != OK) return std::nullopt;
  if ((event.bstate & BUTTON4_PRESSED) != 0) return Key{Key::Kind::Up};
  if ((event.bstate & BUTTON5_PRESSED) != 0) return Key{Key::Kind::Down};
  if ((event.bstate & BUTTON1_PRESSED) != 0) return Key{Key::Kind::Click, 0, event.x, event.y};
  return std::nullopt;
}

std::optional<Key> translate(wint_t code, bool is_function_key) {
  using enum Key::Kind;
  using Name = std::pair<wint_t, Key::Kind>;
  static const std::vector<Name> function_keys{
      {KEY_UP, Up},        {KEY_DOWN, Down},      {KEY_LEFT, Left},           {KEY_RIGHT, Right},
      {KEY_PPAGE, PageUp}, {KEY_NPAGE, PageDown}, {KEY_HOME, Home},           {KEY_END, End},
      {KEY_ENTER, Enter},  {KEY_BTAB, BackTab},   {KEY_BACKSPACE, Backspace}, {KEY_RESIZE, Resize}};
  static const std::vector<Name> controls{{'\n', Enter}, {'\r', Enter},     {'\t', Tab},
                                          {27, Escape},  {'\b', Backspace}, {127, Backspace}};
  if (is_function_key && code == KEY_MOUSE) return mouse_event();
  for (const auto& [known, kind] : is_function_key ? function_keys : controls) {
    if (known == code) return Key{kind};
  }
  if (code == '\f') clearok(curscr, true);  // Ctrl-L, after something else has written on the screen
  return is_function_key ? std::nullopt : std::optional(Key{Character, code});
}

class CursesTerminal final : public Terminal {
 public:
  CursesTerminal() = default;
  CursesTerminal(const CursesTerminal&) = delete;
  CursesTerminal& operator=(const CursesTerminal&) = delete;

  ~CursesTerminal() override {
    if (screen_ != nullptr) {
      endwin();
      delscreen(screen_);
    }
    for (const auto& [number, action] : handlers_before_) sigaction(number, &action, nullptr);
    if (keys_ != nullptr && keys_ != stdin) std::fclose(keys_);
  }

  Result<> start(bool use_mouse) {
    keys_ = isatty(STDIN_FILENO) != 0 ? stdin : std::fopen("/dev/tty", "re");
    if (keys_ == nullptr || tcgetattr(STDOUT_FILENO, &settings_before) != 0)
      return fail("there is no terminal to read keys from");
    const Display display = display_of(Stream::Out);
    unicode_ = display.unicode && choose_utf8_locale();
    for (const int number : kStopSignals) handle(number, [](int /*number*/) { request_stop(); });
    for (const int number : kFatalSignals) handle(number, restore_and_die);
    // A new terminal's description is often missing at the far end of ssh, and nearly all of them speak xterm.
    screen_ = newterm(nullptr, stdout, keys_);
    if (screen_ == nullptr) screen_ = newterm("xterm-256color", stdout, keys_);
    if (screen_ == nullptr)
      return fail("there is no description of the terminal '{}'. Install ncurses-base, or use 'gpuwhy status --watch'.",
                  environment_variable("TERM"));
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(50);
    mouseinterval(0);
    prepare_restoring_bytes(use_mouse && mousemask(BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, nullptr) != 0);
    colour_ = display.colour && has_colors() && start_color() == OK && use_default_colors() == OK;
    if (colour_) define_inks();
    return {};
  }

  Grid blank() const override { return {COLS, LINES, unicode_}; }

  void show(const Grid& grid) override {
    const Area area = grid.area();
    const bool is_same_size = shown_ && shown_->area().width == area.width && shown_->area().height == area.height;
    for (int y = 0; y < area.height; ++y) {
      // Only from the first cell that has changed to the last, with the whole of a wide character at either end.
      int from = 0;
      int to = area.width;
      if (is_same_size) {
        while (from < to && grid.at(from, y) == shown_->at(from, y)) ++from;
        if (from == to) continue;
        while (grid.at(to - 1, y) == shown_->at(to - 1, y)) --to;
        if (from > 0 && grid.at(from, y).code == 0) --from;
      }
      row_.clear();
      for (int x = from; x < to; ++x) {
        if (grid.at(x, y).code != 0) add_to_row(grid.at(x, y));
      }
      mvadd_wchnstr(y, from, row_.data(), static_cast<int>(row_.size()));
    }
    shown_ = grid;
    refresh();
  }

  std::optional<Key> wait_for_key(Duration patience, const Doorbell& bell) override {
    if (const auto key = read_key()) return key;
    std::array<pollfd, 2> watched{{{fileno(keys_), POLLIN, 0}, {bell.native().event.get(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), static_cast<int>((patience.count() + 999) / 1000));
    if ((watched[0].revents & (POLLHUP | POLLERR | POLLNVAL)) != 0) request_stop();
    return read_key();
  }

 private:
  void handle(int number, void (*handler)(int)) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler == SIG_IGN) return;
    handlers_before_.emplace_back(number, action);
    action = {};
    action.sa_handler = handler;
    sigaction(number, &action, nullptr);
  }

  std::optional<Key> read_key() {
    while (true) {
      wint_t code = 0;
      const int kind = get_wch(&code);
      if (kind == ERR) return std::nullopt;
      if (kind == KEY_CODE_YES && code == KEY_RESIZE) shown_.reset();
      if (const auto key = translate(code, kind == KEY_CODE_YES)) return key;
    }
  }

  // ncurses goes by the C library's widths. Where these are older than the grid's, the rest of the row would shift.
  void add_to_row(const Glyph& glyph) {
    if (glyph.code < 0x7F || wcwidth(static_cast<wchar_t>(glyph.code)) == columns_of(glyph.code)) {
      row_.push_back(to_curses(glyph));
    } else {
      row_.insert(row_.end(), columns_of(glyph.code), to_curses({U'?', 0, glyph.style}));
    }
  }

  cchar_t to_curses(const Glyph& glyph) const {
    const Style& style = glyph.style;
    const bool has_grey = colour_ && COLORS >= 256;
    const attr_t attributes = (style.bold ? A_BOLD : A_NORMAL) | (style.reverse ? A_REVERSE : A_NORMAL) |
                              (style.ink == Ink::Faint && !has_grey ? A_DIM : A_NORMAL);
    const std::array<wchar_t, 3> text{static_cast<wchar_t>(glyph.code), static_cast<wchar_t>(glyph.accent), 0};
    cchar_t cell{};
    setcchar(&cell, text.data(), attributes, colour_ ? static_cast<short>(style.ink) : short{0}, nullptr);
    return cell;
  }

  FILE* keys_ = nullptr;
  SCREEN* screen_ = nullptr;
  bool unicode_ = false;
  bool colour_ = false;
  std::optional<Grid> shown_;
  std::vector<cchar_t> row_;
  std::vector<std::pair<int, struct sigaction>> handlers_before_;
};

}  // namespace

Result<std::unique_ptr<Terminal>> Terminal::open(bool use_mouse) {
  auto terminal = std::make_unique<CursesTerminal>();
  if (const auto started = terminal->start(use_mouse); !started) return fail(started.error());
  return terminal;
}

}  // namespace gpuwhy::os
