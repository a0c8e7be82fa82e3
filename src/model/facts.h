#pragma once

#include <cmath>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/time.h"

namespace gpuwhy::inline model {

// Only the names are stored, so the numbers may change.
enum class Fact : uint16_t {
#define FACT(id, ...) id,
#define PRIVATE_FACT FACT
#include "model/facts.def"
};

std::string_view name_of(Fact fact);
std::optional<Fact> fact_named(std::string_view name);

// A number, a text, or a list of either. Empty texts and lists, and numbers that are not finite, are no value.
struct FactValue {
  using Numbers = std::vector<double>;
  using Texts = std::vector<std::string>;

  template <typename Number>
    requires std::is_arithmetic_v<Number>
  FactValue(Number number) {
    if (std::isfinite(static_cast<double>(number))) value = static_cast<double>(number);
  }
  template <typename T>
  FactValue(const std::optional<T>& maybe) {
    if (maybe) *this = FactValue(*maybe);
  }
  FactValue(Time time) : FactValue(to_seconds(time)) {}
  FactValue(std::string text);
  FactValue(std::string_view text) : FactValue(std::string(text)) {}
  FactValue(const char* text) : FactValue(std::string(text)) {}
  FactValue(Numbers numbers);
  FactValue(Texts texts);

  bool operator==(const FactValue&) const = default;

  std::variant<std::monostate, double, std::string, Numbers, Texts> value;
};

// What a finding measured and what it advises, as values with no sentences around them.
class Facts {
 public:
  struct Entry {
    Fact fact;
    FactValue value;

    bool operator==(const Entry&) const = default;
  };

  Facts() = default;
  Facts(std::initializer_list<Entry> entries) { set(entries); }

  // With no value, the fact is absent.
  void set(Fact fact, FactValue value);
  void set(std::initializer_list<Entry> entries);

  void erase(std::initializer_list<Fact> facts);

  // Takes out those that may quote a command line or a user's name.
  void withhold_private();

  // A fact of another type counts as absent: a stored one may be anything.
  bool has(Fact fact) const { return find(fact) != nullptr; }
  std::optional<double> number(Fact fact) const;
  bool is(Fact flag) const { return number(flag).value_or(0) != 0; }
  std::string text(Fact fact) const;
  FactValue::Numbers numbers(Fact fact) const;
  FactValue::Texts texts(Fact fact) const;

  // In the order in which they were first set.
  std::span<const Entry> all() const { return entries_; }

  bool operator==(const Facts&) const = default;

 private:
  const FactValue* find(Fact fact) const;
  template <typename T>
  std::optional<T> get(Fact fact) const;

  std::vector<Entry> entries_;
};

// A finding in words. view/wording/ makes it from the facts.
struct Wording {
  std::string summary;
  std::vector<std::string> evidence;
  std::vector<std::string> advice;
};

}  // namespace gpuwhy::inline model
