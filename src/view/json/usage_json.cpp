#include "view/json/json_parts.h"
#include "view/usage_output.h"

namespace gpuwhy::view {
namespace {

Json with_figures(Json object, const diagnose::UsageAmount& amount, const diagnose::Usage& usage) {
  object.set({{"gpu_hours", Json::rounded(amount.seconds / 3600)},
              {"lost_gpu_hours", Json::rounded(amount.lost_seconds / 3600)},
              {"kilowatt_hours", Json::rounded(ratio(amount.joules, diagnose::kJoulesPerKilowattHour))}});
  if (usage.currency) object.set("cost", Json::rounded(amount.cost));
  return object;
}

}  // namespace

std::string usage_json(const diagnose::Usage& usage, const SourceInfo& source) {
  Json origin = source_json(source);
  if (usage.start && source.time_base != TimeBase::Relative)
    origin.set(
        {{"start", Json::rounded(to_seconds(*usage.start), 3)}, {"end", Json::rounded(to_seconds(usage.end), 3)}});
  origin.set("seconds", Json::rounded(usage.seconds, 3));
  const auto row_json = [&](const diagnose::UsageRow& row) {
    Json names = Json::object();
    if (!row.party.empty()) names.set("party", row.party);
    for (size_t i = 0; i < usage.axes.size(); ++i) names.set(name_of(usage.axes[i]), Json::text_or_null(row.names[i]));
    return with_figures(std::move(names), row.amount, usage);
  };
  return Json::object({{"schema", kJsonSchema},
                       {"source", std::move(origin)},
                       {"by", Json::array(usage.axes, [](diagnose::UsageAxis axis) { return name_of(axis); })},
                       {"currency", usage.currency ? Json(*usage.currency) : Json::omitted()},
                       {"total", with_figures(Json::object(), usage.total, usage)},
                       {"rows", Json::array(usage.rows, row_json)},
                       {"notes", usage.notes}})
      .indented();
}

}  // namespace gpuwhy::view
