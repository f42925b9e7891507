#pragma once
#include "cli/top/overview.h"
#include "cli/top/rows.h"

namespace cudawatch::top {

enum class Key { none, up, down, page_up, page_down, home, end, next_page, quit };

// What the user has chosen to look at.
class View {
 public:
  // Acts on the key, and gives no more rows than the canvas has.
  Rows rows(const Overview& overview, const Canvas& canvas, Key key = Key::none);

 private:
  Rows processes_page(const Overview& overview, const Canvas& canvas, Key key);
  Rows findings_page(const Overview& overview, const Canvas& canvas, Key key);

  bool shows_findings_ = false;
  std::string selected_journal_;  // the selection follows its process as rows come and go
  size_t first_finding_row_ = 0;
};

// Every process in full, with no line cut or wrapped.
Rows everything(const Overview& overview, bool has_unicode);

}  // namespace cudawatch::top
