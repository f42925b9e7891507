#pragma once
#include <chrono>
#include <memory>
#include <optional>

#include "cli/top/view.h"

namespace cudawatch::top {

// Adopts the user's character set, and says whether that is UTF-8.
bool adopt_locale();

// The terminal on standard output, taken over through ncurses. Destroying it leaves the terminal as it was.
class Screen {
 public:
  // Null if there is no keyboard, or the system describes no terminal that could be this one.
  static std::unique_ptr<Screen> open(bool wants_colour);
  ~Screen();

  Canvas canvas() const;
  void draw(const Rows& rows);

  // Empty if nothing happened in that time. A resize is Key::none; a signal or a hang-up is Key::quit.
  std::optional<Key> wait_for_key(std::chrono::milliseconds time);

 private:
  struct Terminal;
  explicit Screen(std::unique_ptr<Terminal> terminal);

  std::unique_ptr<Terminal> terminal_;
};

}  // namespace cudawatch::top
