#include "collect/sampler_wire.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>

#include "store/block.h"

namespace gpuwhy::collect {
namespace {

constexpr size_t kLargestMessage = size_t{32} << 20;
constexpr uint32_t kDescribed = UINT32_MAX;

// Then a block, whose first sample has the events and each further one a new entity. Then each observation.
struct MessageHead {
  uint32_t size;  // of all that follows it
  uint32_t block_size;
  int64_t time;
};

// Then its readings.
struct ObservationHead {
  uint32_t place_before;  // of its entity in the sample before, or kDescribed
  uint32_t health;
  uint32_t readings;
};

template <typename Plain>
void append_items(std::string& bytes, std::span<const Plain> items) {
  if (!items.empty()) bytes.append(reinterpret_cast<const char*>(items.data()), items.size_bytes());
}

template <typename Plain>
bool take_items(std::string_view& bytes, std::span<Plain> items) {
  if (bytes.size() < items.size_bytes()) return false;
  if (!items.empty()) bytes.copy(reinterpret_cast<char*>(items.data()), items.size_bytes());
  bytes.remove_prefix(items.size_bytes());
  return true;
}

bool is_in_range(Duration duration) { return duration >= -kLongestDuration && duration <= kLongestDuration; }

bool is_sound(const Reading& reading) {
  return reading.metric < Metric::Count && reading.absence <= Absence::Stale && std::isfinite(reading.value) &&
         is_in_range(reading.time.time_since_epoch()) && reading.span >= 0s && is_in_range(reading.span);
}

std::vector<EntityPtr> entities_of(const Sample& sample) {
  std::vector<EntityPtr> entities;
  entities.reserve(sample.observations.size());
  for (const Observation& observation : sample.observations) entities.push_back(observation.entity);
  return entities;
}

}  // namespace

std::string SampleSender::message_of(const Sample& sample) {
  store::Block news;
  news.samples.push_back({.time = sample.time, .events = sample.events});
  size_t size = 0;
  for (const Observation& observation : sample.observations)
    size += sizeof(ObservationHead) + std::span(observation.readings).size_bytes();
  std::string message;
  message.reserve(sizeof(MessageHead) + size);
  message.resize(sizeof(MessageHead));
  auto next = before_.begin();  // they keep their order
  for (const Observation& observation : sample.observations) {
    const auto known = std::find(next, before_.end(), observation.entity);
    const bool is_new = known == before_.end();
    if (is_new) news.samples.emplace_back(Sample{sample.time}).observe(observation.entity);
    if (!is_new) next = known + 1;
    const ObservationHead head{is_new ? kDescribed : static_cast<uint32_t>(known - before_.begin()),
                               static_cast<uint32_t>(observation.health),
                               static_cast<uint32_t>(observation.readings.size())};
    append_items(message, std::span(&head, 1));
    append_items(message, std::span(observation.readings));
  }
  before_ = entities_of(sample);

  const std::string block = news.samples.size() > 1 || !sample.events.empty() ? store::encode_block(news) : "";
  const MessageHead head{static_cast<uint32_t>(block.size() + size), static_cast<uint32_t>(block.size()),
                         sample.time.time_since_epoch().count()};
  std::memcpy(message.data(), &head, sizeof head);
  if (!block.empty()) message.insert(sizeof head, block);
  return message;
}

Result<std::optional<Sample>> SampleReceiver::take(std::string& bytes) {
  const auto garbled = [] { return fail("the sampler's answer is garbled"); };
  std::string_view rest = bytes;
  MessageHead head{};
  if (!take_items(rest, std::span(&head, 1))) return std::nullopt;
  if (head.size > kLargestMessage || head.block_size > head.size || !is_in_range(Duration{head.time})) return garbled();
  if (rest.size() < head.size) return std::nullopt;
  auto news = head.block_size > 0 ? store::decode_block(rest.substr(0, head.block_size)) : store::Block{{Sample{}}};
  if (!news || news->samples.empty()) return garbled();
  rest = rest.substr(head.block_size, head.size - head.block_size);

  Sample sample{.time = Time{Duration{head.time}}, .events = std::move(news->samples.front().events)};
  sample.observations.reserve(before_.size());
  auto described = news->samples.begin() + 1;
  for (ObservationHead part{}; take_items(rest, std::span(&part, 1));) {
    const bool is_new = part.place_before == kDescribed;
    const bool has_entity = is_new ? described != news->samples.end() && !described->observations.empty()
                                   : part.place_before < before_.size();
    if (!has_entity || part.health > static_cast<uint32_t>(Health::Unresponsive) ||
        part.readings > rest.size() / sizeof(Reading))
      return garbled();
    Observation& observation =
        sample.observe(is_new ? (described++)->observations.front().entity : before_[part.place_before],
                       static_cast<Health>(part.health));
    observation.readings.resize(part.readings);
    take_items(rest, std::span(observation.readings));
    if (!std::ranges::all_of(observation.readings, is_sound)) return garbled();
  }
  if (!rest.empty()) return garbled();
  before_ = entities_of(sample);
  bytes.erase(0, sizeof head + head.size);
  return sample;
}

}  // namespace gpuwhy::collect
