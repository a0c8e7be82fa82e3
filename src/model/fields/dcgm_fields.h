#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "model/sample.h"

// What DCGM, dcgmi and dcgm-exporter call our metrics.
namespace gpuwhy::inline model {

struct DcgmField {
  std::optional<Metric> metric;  // none for the mask of throttle reasons and the last Xid
  int id = 0;                    // as in dcgmi dmon -e
  double scale = 1;              // DCGM's value times this is in the metric's unit
  std::string_view short_name;   // in the header of dcgmi dmon
  std::string_view tag;          // dcgm-exporter 1.x has "dcgm_" before it
  std::string_view name;         // the one that dashboards know
  std::string_view other_name;   // if DCGM has renamed the field
};

inline constexpr int kDcgmThrottleReasons = 112;
inline constexpr int kDcgmLastXid = 230;
inline constexpr int kDcgmEngineActive = 1001;

// A metric's first row is its own field. Later ones stand in where that is missing.
std::span<const DcgmField> dcgm_fields();

// These give null if there is none. Letter case does not matter.
const DcgmField* dcgm_field_for(Metric metric);
const DcgmField* dcgm_field_named(std::string_view name);  // by any name that dcgm-exporter has used
const DcgmField* dcgm_field_in_dmon(std::string_view short_name);

// DCGM repeats a board's power, clocks and the like for each of its MIG instances. These fields are an instance's own.
bool is_per_instance(const DcgmField& field);

// Why there is no reading, if `value` is one of the huge numbers by which DCGM says so.
std::optional<Absence> dcgm_blank(double value);

}  // namespace gpuwhy::inline model
