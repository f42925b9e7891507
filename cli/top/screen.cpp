#include "cli/top/screen.h"

// Or `move`, `erase` and `clear` would be macros.
#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <langinfo.h>
#include <poll.h>
#include <unistd.h>

#include <clocale>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "core/text.h"

namespace cudawatch::top {
namespace {

volatile std::sig_atomic_t is_asked_to_quit = 0;

struct Style {
  attr_t attributes = A_NORMAL;
  short colour = -1;  // the terminal's own
};

// In the order of Tone, which also numbers the colour pairs.
constexpr std::array styles{Style{},
                            Style{A_BOLD},
                            Style{A_DIM},
                            Style{A_BOLD, COLOR_CYAN},
                            Style{A_NORMAL, COLOR_GREEN},
                            Style{A_NORMAL, COLOR_CYAN},
                            Style{A_BOLD, COLOR_YELLOW},
                            Style{A_BOLD, COLOR_RED}};

bool is_utf8() { return std::string_view(nl_langinfo(CODESET)) == "UTF-8"; }

void prepare_environment() {
  // The packages' ncurses cannot read a system's terminal descriptions, so they bring some; see cmake/package.cmake.
  std::error_code error;
  const std::filesystem::path tree = std::filesystem::read_symlink("/proc/self/exe", error).parent_path().parent_path();
  const std::string packaged = tree / "share/cudawatch/terminfo";
  const char* users = std::getenv("TERMINFO_DIRS");
  if (!error) setenv("TERMINFO_DIRS", (users != nullptr ? text("{}:{}", users, packaged) : packaged).c_str(), 1);
  // Exported, they would fix the size for good.
  unsetenv("LINES");
  unsetenv("COLUMNS");
}

// Before ncurses starts, which otherwise exits from inside its own handlers.
void catch_quit_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) std::signal(number, [](int) { is_asked_to_quit = 1; });
}

Key key_of(int code) {
  switch (code) {
    case KEY_UP:
    case 'k':
      return Key::up;
    case KEY_DOWN:
    case 'j':
      return Key::down;
    case KEY_PPAGE:
      return Key::page_up;
    case KEY_NPAGE:
      return Key::page_down;
    case KEY_HOME:
      return Key::home;
    case KEY_END:
      return Key::end;
    case '\t':
      return Key::next_page;
    case 'q':
    case 'Q':
      return Key::quit;
    default:
      return Key::none;
  }
}

}  // namespace

bool adopt_locale() {
  std::setlocale(LC_CTYPE, "");
  return is_utf8();
}

struct Screen::Terminal {
  FILE* keyboard = nullptr;
  SCREEN* screen = nullptr;
  bool has_colour = false;

  ~Terminal() {
    if (screen != nullptr) {
      endwin();
      delscreen(screen);
    }
    if (keyboard != nullptr && keyboard != stdin) std::fclose(keyboard);
  }
};

Screen::Screen(std::unique_ptr<Terminal> terminal) : terminal_(std::move(terminal)) {}
Screen::~Screen() = default;

std::unique_ptr<Screen> Screen::open(bool wants_colour) {
  auto terminal = std::make_unique<Terminal>();
  terminal->keyboard = isatty(STDIN_FILENO) == 1 ? stdin : std::fopen("/dev/tty", "re");
  if (terminal->keyboard == nullptr) return nullptr;
  prepare_environment();
  catch_quit_signals();
  // A cluster's nodes often lack the description of a new terminal, and such terminals imitate these.
  for (const char* type : std::array<const char*, 3>{std::getenv("TERM"), "xterm-256color", "vt100"}) {
    if (terminal->screen == nullptr && type != nullptr) terminal->screen = newterm(type, stdout, terminal->keyboard);
  }
  if (terminal->screen == nullptr) return nullptr;

  cbreak();
  noecho();
  curs_set(0);
  keypad(stdscr, true);
  nodelay(stdscr, true);
  terminal->has_colour = wants_colour && has_colors() && start_color() == OK && use_default_colors() == OK;
  for (size_t tone = 1; terminal->has_colour && tone < styles.size(); ++tone)
    init_pair(static_cast<short>(tone), styles[tone].colour, -1);
  return std::unique_ptr<Screen>(new Screen(std::move(terminal)));
}

Canvas Screen::canvas() const {
  return {static_cast<size_t>(std::max(COLS, 1)), static_cast<size_t>(std::max(LINES, 1)), is_utf8()};
}

void Screen::draw(const Rows& rows) {
  werase(stdscr);
  int y = 0;
  for (const Row& row : rows) {
    wmove(stdscr, y++, 0);
    size_t columns_left = canvas().width;
    for (const Span& span : row.spans) {
      const auto tone = static_cast<short>(span.tone);
      wattr_set(stdscr, styles[tone].attributes, terminal_->has_colour ? tone : short{0}, nullptr);
      waddwstr(stdscr, displayable(span.text, columns_left).c_str());
    }
  }
  wrefresh(stdscr);
}

std::optional<Key> Screen::wait_for_key(std::chrono::milliseconds time) {
  int code = wgetch(stdscr);
  if (code == ERR) {
    // ncurses cannot tell a hang-up from silence.
    pollfd keyboard{.fd = fileno(terminal_->keyboard), .events = POLLIN};
    poll(&keyboard, 1, static_cast<int>(time.count()));
    if ((keyboard.revents & (POLLHUP | POLLERR | POLLNVAL)) != 0) return Key::quit;
    code = wgetch(stdscr);
  }
  if (is_asked_to_quit != 0) return Key::quit;
  return code == ERR ? std::nullopt : std::optional(key_of(code));
}

}  // namespace cudawatch::top
