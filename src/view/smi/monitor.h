#pragma once

#include <map>
#include <string>
#include <vector>

#include "view/smi/frame.h"

namespace gpuwhy::view::smi {

// The scrolling tables of nvidia-smi's dmon and pmon.
class Monitor {
 public:
  enum class Of : uint8_t { Gpus, Processes };

  struct Column {
    char group;  // its letter in -s
    std::string_view name;
    std::string_view unit;
    std::optional<Metric> metric;  // none for what gpuwhy does not read
    double unit_size = 1;
  };

  // `groups` is the value of -s, whose order is kept, and `stamps` that of -o.
  static Result<Monitor> make(Of of, std::string_view groups, std::string_view stamps);

  // What the columns are made from.
  std::vector<Metric> metrics() const;

  std::string rows(const Frame& frame);

 private:
  void add_row(std::string& text, const Frame& frame, const Gpu& gpu, const std::string& cells);
  std::string header() const;
  std::string gpu_cells(const Gpu& gpu);
  std::string client_cells(const Client* client) const;
  std::optional<double> share_held_back(const Gpu& gpu, Metric counter);

  Of of_ = Of::Gpus;
  std::vector<Column> columns_;
  bool date_ = false;
  bool time_ = false;
  size_t rows_ = 0;
  std::map<std::pair<std::string, Metric>, Reading> counters_;  // at the last frame, by GPU id
};

}  // namespace gpuwhy::view::smi
