#include "view/json/json_parts.h"
#include "view/usage_output.h"

namespace gpuwhy::view {
namespace {

using namespace json_parts;

Json with_figures(Json object, const diagnose::UsageAmount& amount, const diagnose::Usage& usage) {
  put(object, "gpu_hours", amount.seconds / 3600);
  put(object, "lost_gpu_hours", amount.lost_seconds / 3600);
  put(object, "kilowatt_hours", ratio(amount.joules, diagnose::kJoulesPerKilowattHour));
  if (usage.currency) put(object, "cost", amount.cost);
  return object;
}

}  // namespace

std::string usage_json(const diagnose::Usage& usage, const SourceInfo& source) {
  Json root{{"schema", kSchema}, {"source", source_json(source)}, {"by", Json::array()}};
  if (usage.start && source.time_base != TimeBase::Relative) {
    put(root["source"], "start", to_seconds(*usage.start), 3);
    put(root["source"], "end", to_seconds(usage.end), 3);
  }
  put(root["source"], "seconds", usage.seconds, 3);
  for (const diagnose::UsageAxis axis : usage.axes) root["by"].push_back(name_of(axis));
  if (usage.currency) root["currency"] = printable(*usage.currency);
  root["total"] = with_figures(Json::object(), usage.total, usage);
  Json rows = Json::array();
  for (const diagnose::UsageRow& row : usage.rows) {
    Json names = Json::object();
    if (!row.party.empty()) names["party"] = printable(row.party);
    for (size_t i = 0; i < usage.axes.size(); ++i)
      names[std::string(name_of(usage.axes[i]))] = text_or_null(row.names[i]);
    rows.push_back(with_figures(std::move(names), row.amount, usage));
  }
  root["rows"] = std::move(rows);
  root["notes"] = texts(usage.notes);
  return root.dump(2) + '\n';
}

}  // namespace gpuwhy::view
