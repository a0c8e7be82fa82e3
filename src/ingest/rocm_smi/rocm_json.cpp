#include <algorithm>

#include "base/text.h"
#include "ingest/formats.h"
#include "ingest/rocm_smi/rocm_cards.h"
#include "ingest/text/json_log_parser.h"

namespace gpuwhy::ingest {
namespace {

// "card0": {, or a reading on a line of its own, which could otherwise pass for the header of a CSV.
bool marks(std::string_view line) {
  if (const auto name = leading_json_key(line); !name.empty() && is_rocm_field(lowercase(name))) return true;
  const size_t key = line.find("\"card");
  if (key == std::string_view::npos) return false;
  const size_t end = line.find("\":", key);
  return end != std::string_view::npos && rocm_card_number(line.substr(key + 1, end - key - 1)) &&
         trim(line.substr(end + 2)).starts_with('{');
}

class RocmJsonParser final : public JsonLogParser {
 public:
  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = JsonLogParser::notes();
    std::ranges::move(cards_.notes(), std::back_inserter(notes));
    return notes;
  }

 private:
  Result<bool> take_document(const JsonItem& document) override {
    if (repeats(document)) cards_.end_round();
    const JsonItem& driver = document["system"]["Driver version"];
    bool taken = !driver.is_null();
    if (taken) cards_.set_driver(driver.text);
    for (const JsonItem& card : document.items) {
      const auto number = rocm_card_number(card.key);
      if (!number) continue;
      taken = true;
      for (const JsonItem& field : card.items) {
        if (auto set = cards_.set(*number, lowercase(field.key), field.text); !set) return fail(set.error());
      }
    }
    cards_.end_round_if_full();
    return taken;
  }

  void after_last_document() override { cards_.end_round(); }

  bool repeats(const JsonItem& document) const {
    return std::ranges::any_of(document.items, [&](const JsonItem& card) {
      const auto number = rocm_card_number(card.key);
      return number && std::ranges::any_of(card.items, [&](const JsonItem& field) {
               return cards_.has(*number, lowercase(field.key));
             });
    });
  }

  RocmCards cards_{*this};
};

std::unique_ptr<LogParser> make_parser(const LogOptions& /*options*/) { return std::make_unique<RocmJsonParser>(); }

}  // namespace

const LogFormat kRocmJson{"rocm-smi-json", "rocm-smi --json", marks, make_parser};

}  // namespace gpuwhy::ingest
