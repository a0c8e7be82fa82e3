#include "model/facts.h"

#include <algorithm>
#include <array>

namespace gpuwhy::inline model {
namespace {

struct FactInfo {
  std::string_view name;
  bool is_private;
};

constexpr auto kFacts = std::to_array<FactInfo>({
#define FACT(id, name, meaning) {name, false},
#define PRIVATE_FACT(id, name, meaning) {name, true},
#include "model/facts.def"
});

}  // namespace

std::string_view name_of(Fact fact) { return kFacts[static_cast<size_t>(fact)].name; }

std::optional<Fact> fact_named(std::string_view name) {
  const auto* row = std::ranges::find(kFacts, name, &FactInfo::name);
  return row == kFacts.end() ? std::nullopt : std::optional(static_cast<Fact>(row - kFacts.begin()));
}

FactValue::FactValue(std::string text) {
  if (!text.empty()) value = std::move(text);
}

FactValue::FactValue(Numbers numbers) {
  if (!numbers.empty() && std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); }))
    value = std::move(numbers);
}

FactValue::FactValue(Texts texts) {
  if (!texts.empty()) value = std::move(texts);
}

void Facts::set(Fact fact, FactValue value) {
  const auto known = std::ranges::find(entries_, fact, &Entry::fact);
  if (std::holds_alternative<std::monostate>(value.value)) {
    if (known != entries_.end()) entries_.erase(known);
  } else if (known != entries_.end()) {
    known->value = std::move(value);
  } else {
    entries_.push_back({fact, std::move(value)});
  }
}

void Facts::set(std::initializer_list<Entry> entries) {
  for (const Entry& entry : entries) set(entry.fact, entry.value);
}

void Facts::erase(std::initializer_list<Fact> facts) {
  std::erase_if(entries_, [&](const Entry& entry) { return std::ranges::count(facts, entry.fact) > 0; });
}

void Facts::withhold_private() {
  std::erase_if(entries_, [](const Entry& entry) { return kFacts[static_cast<size_t>(entry.fact)].is_private; });
  set(Fact::IsWithheld, true);
}

const FactValue* Facts::find(Fact fact) const {
  const auto known = std::ranges::find(entries_, fact, &Entry::fact);
  return known == entries_.end() ? nullptr : &known->value;
}

template <typename T>
std::optional<T> Facts::get(Fact fact) const {
  const FactValue* found = find(fact);
  const T* value = found == nullptr ? nullptr : std::get_if<T>(&found->value);
  return value == nullptr ? std::nullopt : std::optional(*value);
}

std::optional<double> Facts::number(Fact fact) const { return get<double>(fact); }

std::string Facts::text(Fact fact) const { return get<std::string>(fact).value_or(""); }

FactValue::Numbers Facts::numbers(Fact fact) const {
  return get<FactValue::Numbers>(fact).value_or(FactValue::Numbers());
}

FactValue::Texts Facts::texts(Fact fact) const { return get<FactValue::Texts>(fact).value_or(FactValue::Texts()); }

}  // namespace gpuwhy::inline model
