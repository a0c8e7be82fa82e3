#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/text/line_reader.h"

namespace gpuwhy::ingest {

// The lines of a CSV under its latest header.
class HeadedTable {
 public:
  void set_header(std::string_view line);

  // In lower case. Empty before the first header.
  const std::vector<std::string>& names() const { return names_; }
  std::optional<size_t> column(std::string_view name) const;

  // Fills cells(), and says whether there is one for each name. A last cell that may have been cut is made empty.
  bool split_row(const Line& line);

  // They last as long as the line.
  const std::vector<std::string_view>& cells() const { return cells_; }
  bool is_blank() const;

  std::vector<std::string> notes() const;

 private:
  char delimiter_ = ',';
  std::vector<std::string> names_;
  std::vector<std::string_view> cells_;
  std::string last_cell_above_;
  size_t cut_line_ = 0;
};

}  // namespace gpuwhy::ingest
