// `top`: live on a terminal, and printed once anywhere else.
#include <unistd.h>

#include <future>
#include <thread>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "cli/top/followed_folder.h"
#include "cli/top/screen.h"
#include "core/job_log.h"
#include "core/process.h"
#include "reports/files.h"

namespace cudawatch {
namespace {

using namespace std::chrono_literals;

void print_once(top::FollowedFolder& folder, bool has_unicode) {
  top::Overview overview = folder.refresh(unix_time_ns());
  if (folder.may_change(unix_time_ns())) {
    std::this_thread::sleep_for(500ms);
    overview = folder.refresh(unix_time_ns());
  }
  if (!print(STDOUT_FILENO, inert_in_logs(plain_text(everything(overview, has_unicode)), plain_escapes)))
    throw_file_error("standard output", "write to it");
}

// The folder is read on another thread, since loading debug information can take seconds and keys must still work.
[[noreturn]] void show_live(top::FollowedFolder& folder, std::unique_ptr<top::Screen> screen) {
  using Clock = std::chrono::steady_clock;
  top::View view;
  std::optional<top::Overview> overview;
  std::future<top::Overview> reading;
  Clock::time_point began, due;
  screen->draw({{{{"cudawatch top: reading the journals", top::Tone::faint}}}});
  for (std::optional<top::Key> key; key != top::Key::quit; key = screen->wait_for_key(50ms)) {
    const Clock::time_point now = Clock::now();
    if (!reading.valid() && now >= due) {
      began = now;
      reading = std::async(std::launch::async, [&] { return folder.refresh(unix_time_ns()); });
    } else if (reading.valid() && reading.wait_for(0s) == std::future_status::ready) {
      // Many large journals are read less often, to leave the cores to the job. The first reading is always slow.
      due = began + std::max<Clock::duration>(1s, overview ? 2 * (now - began) : 0s);
      overview = reading.get();
      key = key.value_or(top::Key::none);
    }
    if (key && overview) screen->draw(view.rows(*overview, screen->canvas(), *key));
  }
  screen.reset();
  // A reading that is under way is not worth waiting for.
  std::_Exit(0);
}

}  // namespace

int top_command(const Request& request) {
  if (request.arguments.size() > 1) throw OptionError("top reads one path; give the folder that holds them all");
  top::FollowedFolder folder(request.arguments.front(), request.symbol_folders);
  const bool has_unicode = top::adopt_locale();
  if (is_terminal(STDOUT_FILENO)) {
    if (auto screen = top::Screen::open(wants_colour(STDOUT_FILENO))) show_live(folder, std::move(screen));
    say("this terminal has no keyboard or no terminfo description, so top prints once");
  }
  print_once(folder, has_unicode);
  return 0;
}

}  // namespace cudawatch
