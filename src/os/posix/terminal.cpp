#include "os/terminal.h"

#include <langinfo.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <clocale>
#include <csignal>
#include <cstdio>

#include "base/screen_diff.h"
#include "os/console.h"
#include "os/environment.h"
#include "os/posix/descriptor.h"
#include "os/posix/wake_event.h"
#include "os/signals.h"

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <termcap.h>  // tputs(), without the macros of term.h

namespace gpuwhy::os {
namespace {

constexpr std::array kStopSignals{SIGINT, SIGTERM, SIGHUP};
constexpr std::array kFatalSignals{SIGQUIT, SIGILL,  SIGABRT, SIGFPE,  SIGSEGV, SIGBUS,
                                   SIGPIPE, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU};

// What a signal handler needs, since it may not call into ncurses.
termios settings_before;
std::array<char, 256> restoring_bytes;
size_t restoring_size = 0;
volatile std::sig_atomic_t suspend_requested = 0;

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

// tputs() expands the delays in a sequence, and gives its bytes to a plain function.
void append_sequence(const char* sequence, std::string& out) {
  static std::string* target = nullptr;
  target = &out;
  if (sequence == nullptr) return;
  tputs(sequence, 1, [](int byte) {
    *target += static_cast<char>(byte);
    return byte;
  });
}

TerminalCodes codes_of_the_terminal(bool colour) {
  TerminalCodes codes{.append_move = [move = tigetstr("cup")](
                                         int x, int y, std::string& out) { append_sequence(tiparm(move, y, x), out); },
                      .scrolls_at_the_last_cell = tigetflag("am") > 0 && tigetflag("xenl") <= 0};
  append_sequence(tigetstr("sgr0"), codes.reset);
  append_sequence(tigetstr("bold"), codes.bold);
  append_sequence(tigetstr("rev"), codes.reverse);
  // Text and background stay the terminal's own. The rest are mid-tones that can be read on white and on black.
  constexpr std::array kOf256{-1, 244, 35, 172, 197, 32};
  constexpr std::array kOf8{-1, -1, COLOR_GREEN, COLOR_MAGENTA, COLOR_RED, COLOR_CYAN};
  const char* set_colour = colour ? tigetstr("setaf") : nullptr;
  const auto& numbers = tigetnum("colors") >= 256 ? kOf256 : kOf8;
  for (size_t ink = 0; ink < numbers.size() && set_colour != nullptr; ++ink) {
    if (numbers[ink] >= 0) append_sequence(tiparm(set_colour, numbers[ink]), codes.inks[ink]);
  }
  if (std::string& faint = codes.inks[static_cast<size_t>(Ink::Faint)]; faint.empty())
    append_sequence(tigetstr("dim"), faint);
  return codes;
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
  return is_function_key ? std::nullopt : std::optional(Key{Character, code});
}

// ncurses sets the terminal's modes and reads its keys. Frames are written by a ScreenDiff.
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
    handle(SIGTSTP, [](int /*number*/) { suspend_requested = 1; });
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
    wresize(stdscr, 1, 1);  // it only reads keys
    diff_.emplace(codes_of_the_terminal(display.colour));
    return {};
  }

  Grid blank() const override { return {COLS, LINES, unicode_}; }

  void show(const Grid& grid) override {
    if (diff_->needs_clearing(grid)) {
      clearok(curscr, true);
      refresh();
    }
    if (!write_all(STDOUT_FILENO, diff_->update(grid))) diff_->forget();
  }

  std::optional<Key> wait_for_key(Duration patience, const WakeEvent& wakeup) override {
    if (const auto key = read_key()) return key;
    std::array<pollfd, 2> watched{{{fileno(keys_), POLLIN, 0}, {wakeup.native().event.get(), POLLIN, 0}}};
    if (suspend_requested == 0) poll(watched.data(), watched.size(), static_cast<int>((patience.count() + 999) / 1000));
    if ((watched[0].revents & (POLLHUP | POLLERR | POLLNVAL)) != 0) request_stop();
    if (suspend_requested == 0) return read_key();
    suspend();
    return std::nullopt;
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
      // Ctrl-L is for after something else has written on the screen.
      if (kind == KEY_CODE_YES ? code == KEY_RESIZE : code == '\f') diff_->forget();
      if (const auto key = translate(code, kind == KEY_CODE_YES)) return key;
    }
  }

  // Not in the signal handler, as ncurses would do it, since ncurses does not know what to draw afterwards.
  void suspend() {
    suspend_requested = 0;
    endwin();
    struct sigaction ours{};
    const struct sigaction by_default{};
    sigaction(SIGTSTP, &by_default, &ours);
    std::raise(SIGTSTP);
    sigaction(SIGTSTP, &ours, nullptr);
    diff_->forget();
  }

  FILE* keys_ = nullptr;
  SCREEN* screen_ = nullptr;
  bool unicode_ = false;
  std::optional<ScreenDiff> diff_;
  std::vector<std::pair<int, struct sigaction>> handlers_before_;
};

}  // namespace

Result<std::unique_ptr<Terminal>> Terminal::open(bool use_mouse) {
  auto terminal = std::make_unique<CursesTerminal>();
  if (const auto started = terminal->start(use_mouse); !started) return fail(started.error());
  return terminal;
}

}  // namespace gpuwhy::os
