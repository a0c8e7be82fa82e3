#include <algorithm>
#include <array>

#include "base/safe_text.h"
#include "base/text.h"
#include "view/smi/query_csv.h"

namespace gpuwhy::view::smi {
namespace {

struct ProcessField {
  std::string_view name;
  std::string_view alias;
  Column::Of of;
  std::string_view meaning;  // of a GPU's field: that of the --query-gpu field with this name
};

constexpr auto kProcessFields = std::to_array<ProcessField>({
    {"timestamp", "", Column::Of::Gpu},
    {"gpu_name", "", Column::Of::Gpu},
    {"gpu_bus_id", "", Column::Of::Gpu},
    {"gpu_serial", "", Column::Of::Gpu},
    {"gpu_uuid", "", Column::Of::Gpu},
    {"pid", "", Column::Of::Pid, "The process's ID."},
    {"process_name", "name", Column::Of::Program, "Its program, or [Not Found] if it cannot be seen from here."},
    {"used_gpu_memory", "used_memory", Column::Of::ClientMemory, "GPU memory that it holds."},
});

tl::unexpected<Error> invalid_field(std::string_view name, std::string_view help_flag) {
  return fail_usage("Field \"{}\" is not a valid field to query.\nSee 'gpuwhy {}'.", shortened(name, 80), help_flag);
}

// nvidia-smi lets a list end in a comma.
std::vector<std::string_view> items_of(std::string_view list) {
  std::vector<std::string_view> items = split(list, ',');
  if (items.size() > 1 && trim(items.back()).empty()) items.pop_back();
  for (std::string_view& item : items) item = trim(item);
  return items;
}

// In the layout that tools parse out of nvidia-smi's help.
std::string help_entry(std::string_view name, const std::vector<std::string>& aliases, std::string_view meaning) {
  std::string text = sprint("\n\"{}\"", name);
  for (const std::string& alias : aliases) text += sprint(" or \"{}\"", alias);
  return sprint("{}\n{}\n", text, meaning);
}

}  // namespace

Result<CsvFormat> parse_format(std::string_view list) {
  CsvFormat format;
  for (const std::string_view item : items_of(list)) {
    const std::string word = lowercase(item);
    if (!is_one_of(word, {"csv", "noheader", "nounits"}))
      return fail_usage("'{}' is not one of: csv, noheader, nounits", shortened(item, 80));
    format.header = format.header && word != "noheader";
    format.units = format.units && word != "nounits";
  }
  return format;
}

Result<Query> parse_gpu_query(std::string_view list) {
  Query query;
  for (const std::string_view name : items_of(list)) {
    const SmiField* field = smi_field_named(name);
    if (field == nullptr) return invalid_field(name, "--help-query-gpu");
    query.columns.push_back(
        {field->unit.empty() ? field->name : sprint("{} [{}]", field->name, field->unit), Column::Of::Gpu, field});
  }
  return query;
}

Result<Query> parse_process_query(std::string_view list) {
  Query query{.per_process = true};
  for (const std::string_view name : items_of(list)) {
    const std::string wanted = lowercase(name);
    const auto* field = std::ranges::find_if(kProcessFields, [&](const ProcessField& candidate) {
      return !wanted.empty() && is_one_of(wanted, {candidate.name, candidate.alias});
    });
    if (field == kProcessFields.end()) return invalid_field(name, "--help-query-compute-apps");
    query.columns.push_back({sprint("{}{}", field->name, field->of == Column::Of::ClientMemory ? " [MiB]" : ""),
                             field->of, field->of == Column::Of::Gpu ? smi_field_named(field->name) : nullptr});
  }
  return query;
}

std::string gpu_query_help() {
  std::string text = "List of valid properties to query for the switch \"--query-gpu\":\n";
  for (const SmiField& field : smi_fields()) {
    if (field.meaning.empty()) continue;
    // What is a 1 in the metric is a word here.
    std::string meaning(field.meaning);
    if (meaning.starts_with("1 "))
      meaning = sprint("{}{}", meaning.starts_with("1 if") ? "Yes" : "Active", meaning.substr(1));
    text += help_entry(field.name, field.aliases, sprint("{}{}", meaning, field.added ? " Not in nvidia-smi." : ""));
  }
  return text + "\nnvidia-smi's other fields are accepted, and are [N/A] unless SOURCE is a log that has them.\n";
}

std::string process_query_help() {
  std::string text = "List of valid properties to query for the switch \"--query-compute-apps\":\n";
  for (const ProcessField& field : kProcessFields) {
    std::vector<std::string> aliases;
    if (!field.alias.empty()) aliases.emplace_back(field.alias);
    text +=
        help_entry(field.name, aliases, field.meaning.empty() ? smi_field_named(field.name)->meaning : field.meaning);
  }
  return text;
}

}  // namespace gpuwhy::view::smi
