#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/json_writer.h"
#include "diagnose/window/status.h"
#include "model/source.h"
#include "model/stats.h"

namespace gpuwhy::view {

enum class ExportFormat : uint8_t { Csv, JsonLines };
enum class ExportRows : uint8_t { Gpus, Processes, Host, Job, Sensors, Servers };

// A source as a table: a row for each entity at each tick, and a column for each metric that such an entity can have.
// A GPU's row ends with the state that `status` would show at that time. A missing value is an empty cell, or a key
// left out.
class ExportTable {
 public:
  ExportTable(ExportFormat format, ExportRows rows, SourceInfo source);

  // Appends the sample's rows, after the header if they are the first.
  void add(const Sample& sample, std::string& out);

 private:
  struct Field {
    std::string_view name;
    std::variant<std::string, std::optional<double>, bool> value;  // an empty text is missing too
  };

  static std::string csv_text(const Field& field);
  static Json json_value(const Field& field);

  void describe(const Observation& observation, const Sample& sample);
  void add_metrics(const std::vector<const Observation*>& observations);
  double value_of(Metric metric) const;
  void write_csv_row(std::string& out);
  void write_json_row(std::string& out) const;

  ExportFormat format_;
  ExportRows rows_;
  SourceInfo source_;
  std::vector<Metric> metrics_;
  // The row being written, in its order. Most metrics are missing in most rows, so they are not made into fields.
  std::vector<Field> fields_;
  StatSet<Metric> readings_;
  std::vector<Field> last_fields_;
  diagnose::StatusTracker recent_;
  std::optional<Time> start_;
  bool header_written_ = false;
};

}  // namespace gpuwhy::view
