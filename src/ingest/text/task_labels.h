#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpuwhy::ingest {

// "3: ", which `srun --label` puts in front of each line of task 3. Empty if the line has none.
std::string_view task_label_of(std::string_view line);

// Takes those labels off. Tasks' lines are interleaved, so only the first task that writes the log is read.
class TaskLabels {
 public:
  // Nothing for another task's line. `marks` tells a line that can only be the log's.
  std::optional<std::string_view> strip(std::string_view line, bool (*marks)(std::string_view line));

  // Empty unless another task wrote such a log too.
  std::string note() const;

 private:
  std::string task_;
  bool others_ = false;
};

}  // namespace gpuwhy::ingest
