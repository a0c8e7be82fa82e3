#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "ingest/log_format.h"

namespace gpuwhy::ingest {

// The N of "cardN".
std::optional<int> rocm_card_number(std::string_view name);

// Whether a name, in lower case, is one that RocmCards reads.
bool is_rocm_field(std::string_view name);

// Keeps rocm-smi's fields by card, which have the same names in its JSON, CSV and text. A script may run it several
// times a round, with other flags, so a round lasts until a reading comes again.
class RocmCards {
 public:
  explicit RocmCards(LogParser& parser) : parser_(parser) {}

  // Names are in lower case. The concise table's are its headings, with "table " in front.
  bool has(int card, std::string_view name) const;
  Result<> set(int card, std::string_view name, std::string_view value);

  // A line in which rocm-smi says that a query failed, or that the GPUs are asleep. False for any other.
  bool take_error(std::string_view line);

  void set_driver(std::string_view version);
  void set_time(const Timestamp& time);

  void end_round();
  // At a point where a round could end: ends it if it has as much as the one before.
  void end_round_if_full();

  std::vector<std::string> notes() const;

 private:
  struct Card {
    Entity entity;
    std::string device_id;
    std::map<Metric, std::optional<double>> values;  // of this round
    std::optional<double> memory_percent;            // likewise
  };

  static void describe(Card& card, std::string_view name, std::string_view value);
  void observe(int index, Card& card);

  LogParser& parser_;
  std::map<int, Card> cards_;
  std::set<std::pair<int, std::string_view>> seen_;  // this round's readings
  std::map<int, std::string> errors_;                // this round's first, by card
  bool may_be_asleep_ = false;
  size_t last_size_ = 0;
  std::string driver_;
  std::optional<std::pair<double, int>> fullest_;  // percent and index, of GPUs whose memory is not given in bytes
};

}  // namespace gpuwhy::ingest
