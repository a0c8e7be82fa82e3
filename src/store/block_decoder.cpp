#include <map>
#include <tuple>

#include "base/masked_command.h"
#include "base/safe_text.h"
#include "store/block.h"
#include "store/kernel_codec.h"
#include "store/stack_codec.h"
#include "store/wire.h"

namespace gpuwhy::store {
namespace {

// One byte of input can become a hundred in memory, so counts have limits of their own. The recorder stays far below.
constexpr size_t kMostSamples = size_t{1} << 16;
constexpr size_t kMostSummaryParts = size_t{1} << 18;
constexpr size_t kMostDetails = 4096;
constexpr size_t kMostHotSpots = 64;

template <typename Enum>
Enum enumerator(uint64_t number, Enum last) {
  require(number <= static_cast<uint64_t>(last), "an enumeration is out of range");
  return static_cast<Enum>(number);
}

// An earlier release may have masked less. Every frame repeats each process, and masking costs more than decoding.
void mask_again(Entity& process) {
  using NameAndCommand = std::pair<std::string, std::string>;
  constexpr size_t kMostRemembered = 256;
  constexpr size_t kLongestRemembered = 8192;
  thread_local std::map<NameAndCommand, NameAndCommand> remembered;
  NameAndCommand stored{std::move(process.name), std::move(process.command)};
  if (const auto known = remembered.find(stored); known != remembered.end()) {
    std::tie(process.name, process.command) = known->second;
    return;
  }
  process.name = masked_text(stored.first);
  process.command = masked_command(stored.second);
  if (remembered.size() >= kMostRemembered) remembered.clear();
  if (stored.first.size() + stored.second.size() <= kLongestRemembered)
    remembered.try_emplace(std::move(stored), process.name, process.command);
}

Entity decode_entity(const Fields& fields) {
  Entity entity{.kind = static_cast<EntityKind>(fields.number(wire::kKind))};
  for (const auto& [field, member] : wire::kEntityTexts) entity.*member = printable(fields.text(field));
  for (const auto& [field, member] : wire::kEntityNumbers) {
    if (fields.has(field)) entity.*member = static_cast<int>(fields.signed_number(field));
  }
  for (const auto& [field, member] : wire::kEntityLists) {
    for (const int64_t number : fields.packed(field, true)) (entity.*member).push_back(static_cast<int>(number));
  }
  if (entity.kind == EntityKind::Process) mask_again(entity);
  entity.job = JobKey::parse(printable(fields.text(wire::kEntityJob)));
  entity.graphics_only = fields.number(wire::kGraphicsOnly) != 0;
  if (fields.has(wire::kStarted)) entity.started = Time{offset(fields.signed_number(wire::kStarted))};
  const Fields owner(fields.text(wire::kOwner));
  for (uint32_t i = 0; i < wire::kOwnerTexts.size(); ++i)
    entity.belongs_to.*wire::kOwnerTexts[i] = printable(owner.text(i + 1));
  for (const auto& [field, member] : wire::kEntityMaps) {
    require(fields.all(field).size() <= kMostDetails, "an entity has too many details");
    for (const std::string_view bytes : fields.all(field)) {
      const Fields pair(bytes);
      (entity.*member).emplace_back(printable(pair.text(wire::kDetailName)), printable(pair.text(wire::kDetailText)));
    }
  }
  require(fields.all(wire::kServerGpu).size() <= kMostDetails, "a server has too many GPUs");
  for (const std::string_view gpu : fields.all(wire::kServerGpu)) entity.gpus.push_back(printable(gpu));
  return entity;
}

std::vector<std::string> texts(const Fields& fields, uint32_t field) {
  require(fields.all(field).size() <= kMostDetails, "a finding has too many parts");
  std::vector<std::string> all;
  for (const std::string_view text : fields.all(field)) all.push_back(printable(text));
  return all;
}

// These may name processes, as an earlier release masked them.
std::vector<std::string> sentences(const Fields& fields, uint32_t field) {
  std::vector<std::string> all = texts(fields, field);
  for (std::string& sentence : all) sentence = with_commands_masked(sentence);
  return all;
}

std::string decode_event_text(const Fields& fields, EventKind kind) {
  std::string text = printable(fields.text(wire::kEventText));
  if (kind == EventKind::Note) return with_urls_masked(with_commands_masked(text));
  return kind == EventKind::OthersOnGpu ? with_commands_masked(text) : text;
}

FactValue decode_fact_value(const Fields& fields) {
  const std::string_view packed = fields.text(wire::kFactNumbers);
  require(packed.size() % sizeof(double) == 0, "a fact's numbers are cut short");
  using Doubles = protozero::const_fixed_iterator<double>;
  FactValue::Numbers numbers(Doubles(std::to_address(packed.begin())), Doubles(std::to_address(packed.end())));
  FactValue::Texts words = sentences(fields, wire::kFactTexts);
  if (fields.number(wire::kFactIsList) != 0)
    return words.empty() ? FactValue(std::move(numbers)) : FactValue(std::move(words));
  return !numbers.empty() ? FactValue(numbers.front()) : FactValue(words.empty() ? "" : words.front());
}

// Nothing if a later release wrote a finding that this one does not know.
std::optional<KeptFinding> decode_finding(const Fields& fields) {
  const auto id = finding_named(fields.text(wire::kFindingId));
  if (!id) return std::nullopt;
  KeptFinding finding{.id = *id,
                      .cause = cause_named(*id, fields.text(wire::kFindingCause)),
                      .severity = enumerator(fields.number(wire::kSeverity), Severity::Critical),
                      .confidence = enumerator(fields.number(wire::kConfidence), Confidence::High),
                      .job = JobKey::parse(printable(fields.text(wire::kFindingJob))),
                      .waiting_gpus = texts(fields, wire::kWaitingGpu),
                      .odd_gpus = texts(fields, wire::kOddGpu),
                      .start = Time{offset(fields.signed_number(wire::kFindingStart))},
                      .end = Time{offset(fields.signed_number(wire::kFindingEnd))},
                      .seconds_lost = to_seconds(span(fields.signed_number(wire::kLost))),
                      .seconds_waited = to_seconds(span(fields.signed_number(wire::kWaited)))};
  if (!fields.text(wire::kFindingSummary).empty()) {
    finding.wording = {with_commands_masked(printable(fields.text(wire::kFindingSummary))),
                       sentences(fields, wire::kEvidence), sentences(fields, wire::kAdvice)};
  }
  require(fields.all(wire::kFact).size() <= kMostDetails, "a finding has too many parts");
  for (const std::string_view bytes : fields.all(wire::kFact)) {
    const Fields fact(bytes);
    if (const auto known = fact_named(fact.text(wire::kFactName))) finding.facts.set(*known, decode_fact_value(fact));
  }
  require(fields.all(wire::kWhere).size() <= kMostHotSpots, "a finding has too many parts");
  for (const std::string_view bytes : fields.all(wire::kWhere)) {
    if (auto spot = decode_hot_spot(Fields(bytes))) finding.where.push_back(std::move(*spot));
  }
  if (fields.has(wire::kSpeedup))
    finding.speedup = from_fixed(fields.signed_number(wire::kSpeedup), wire::kSpeedupDecimals);
  return finding;
}

UsageShare decode_share(const Fields& fields) {
  UsageShare usage{.party = printable(fields.text(wire::kParty)),
                   .cause = printable(fields.text(wire::kUsageCause)),
                   .seconds = to_seconds(span(fields.signed_number(wire::kUsageTime)))};
  if (!fields.all(wire::kWho).empty()) usage.who = share(decode_entity(Fields(fields.text(wire::kWho))));
  if (fields.has(wire::kMillijoules))
    usage.joules = from_fixed(fields.signed_number(wire::kMillijoules), wire::kJouleDecimals);
  return usage;
}

void decode_states_and_work_pattern(const Fields& fields, Summary& summary) {
  // A month of these is added up in an int.
  constexpr uint64_t kMostGaps = 30'000;
  const Numbers states = fields.packed(wire::kStates, false);
  for (size_t i = 0; i < states.size(); ++i)
    summary.states[std::min(i, static_cast<size_t>(State::Unknown))] += to_seconds(span(states[i]));
  const Numbers work_pattern = fields.packed(wire::kRhythmTimes, false);
  for (size_t i = 0; i < std::min(work_pattern.size(), wire::kRhythmSeconds.size()); ++i)
    summary.work_pattern.*wire::kRhythmSeconds[i] = to_seconds(span(work_pattern[i]));
  summary.work_pattern.gaps = static_cast<int>(std::min(fields.number(wire::kGaps), kMostGaps));
  summary.work_pattern.worked = fields.number(wire::kWorked) != 0;
  if (fields.number(wire::kSummaryKind) == 1) summary.kind = Summary::Kind::Diagnosed;
  summary.ticks = std::clamp<uint64_t>(fields.number(wire::kTicks), 1, kMostItems);
  summary.utilization_readings = std::min<uint64_t>(fields.number(wire::kUtilizationReadings), kMostItems);
}

class BlockDecoder {
 public:
  explicit BlockDecoder(bool only_usage) : only_usage_(only_usage) {}

  Block decode(const Fields& fields) {
    const Numbers times = fields.deltas(wire::kSampleTimes);
    const Numbers spans = fields.deltas(wire::kSampleSpans);
    require(times.size() == spans.size() && times.size() <= kMostSamples, "the lists of samples are wrong");
    for (size_t i = 0; i < times.size(); ++i) block_.samples.push_back({Time{offset(times[i])}, span(spans[i])});
    if (!only_usage_) stacks_.emplace(fields);
    for (const std::string_view track : fields.all(wire::kTrack)) add_track(Fields(track));
    if (!only_usage_) {
      for (const std::string_view event : fields.all(wire::kEvent)) add_event(Fields(event));
    }
    block_.simulated = fields.number(wire::kSimulated) != 0;
    block_.time_base = enumerator(fields.number(wire::kTimeBase), TimeBase::Relative);
    return std::move(block_);
  }

 private:
  Sample& sample_for_item(uint64_t position) {
    require(position < block_.samples.size(), "something belongs to no sample");
    require(++items_ <= kMostItems, "the block is too large");
    return block_.samples[position];
  }

  void add_track(const Fields& fields) {
    if (only_usage_ && fields.all(wire::kSummary).empty()) return;
    const Fields description(fields.text(wire::kEntity));
    if (description.number(wire::kKind) > static_cast<uint64_t>(EntityKind::Server)) return;  // from a later release
    const EntityPtr entity = share(decode_entity(description));
    const Numbers samples = fields.deltas(wire::kTrackSamples);
    const Numbers health = fields.packed(wire::kHealth, false);
    require(samples.size() == health.size(), "a track's lists differ in length");
    for (size_t i = 0; i < samples.size(); ++i) {
      sample_for_item(samples[i]).observe(entity, enumerator(health[i], Health::Unresponsive));
    }
    for (const std::string_view summary : fields.all(wire::kSummary)) add_summary(Fields(summary), entity);
    if (only_usage_) return;
    for (const std::string_view column : fields.all(wire::kColumn)) add_column(Fields(column), entity);
    for (const std::string_view stacks : fields.all(wire::kStacks)) add_stacks(Fields(stacks), entity);
    for (const std::string_view kernels : fields.all(wire::kKernels)) add_kernels(Fields(kernels), entity);
  }

  void add_kernels(const Fields& fields, const EntityPtr& entity) {
    Sample& sample = sample_for_item(fields.number(wire::kKernelsSample));
    require(!sample.observations.empty() && sample.observations.back().entity == entity, "kernels have no GPU");
    sample.observations.back().kernels = decode_kernels(fields);
    items_ += items_in(sample.observations.back().kernels);
  }

  void add_stacks(const Fields& fields, const EntityPtr& entity) {
    Sample& sample = sample_for_item(fields.number(wire::kStacksSample));
    require(!sample.observations.empty() && sample.observations.back().entity == entity, "stacks have no entity");
    sample.observations.back().stacks = std::make_shared<const Stacks>(stacks_->decode(fields, sample.time));
  }

  void add_summary(const Fields& fields, const EntityPtr& entity) {
    Sample& sample = sample_for_item(fields.number(wire::kSummarySample));
    require(!sample.observations.empty() && sample.observations.back().entity == entity, "a summary has no entity");
    summary_parts_ += 1 + fields.all(wire::kFinding).size() + fields.all(wire::kUsage).size();
    require(summary_parts_ <= kMostSummaryParts, "the summaries are too large");
    Summary summary;
    for (const std::string_view usage : fields.all(wire::kUsage)) summary.usage.push_back(decode_share(Fields(usage)));
    if (!only_usage_) {
      decode_states_and_work_pattern(fields, summary);
      for (const std::string_view bytes : fields.all(wire::kFinding)) {
        if (auto finding = decode_finding(Fields(bytes))) summary.findings.push_back(std::move(*finding));
      }
    }
    sample.observations.back().summary = std::make_shared<const Summary>(std::move(summary));
  }

  void add_column(const Fields& fields, const EntityPtr& entity) {
    const auto metric = metric_named(fields.text(wire::kMetric));
    if (!metric) return;  // from a later release
    const int64_t decimals = fields.signed_number(wire::kDecimals);
    require(decimals >= -kMostDecimals && decimals <= kMostDecimals, "a column's scale is out of range");
    const Numbers samples = fields.deltas(wire::kColumnSamples);
    const auto or_zeros = [&](Numbers numbers) {
      require(numbers.empty() || numbers.size() == samples.size(), "a column's lists differ in length");
      numbers.resize(samples.size());
      return numbers;
    };
    const Numbers offsets = or_zeros(fields.deltas(wire::kOffsets));
    const Numbers spans = or_zeros(fields.deltas(wire::kSpans));
    const Numbers absences = or_zeros(fields.packed(wire::kAbsences, false));
    const Numbers values = fields.deltas(wire::kValues);
    size_t next_value = 0;
    for (size_t i = 0; i < samples.size(); ++i) {
      Sample& sample = sample_for_item(samples[i]);
      require(!sample.observations.empty() && sample.observations.back().entity == entity, "a reading has no entity");
      Reading reading{*metric, enumerator(absences[i], Absence::Stale), sample.time + offset(offsets[i]),
                      span(spans[i])};
      if (reading.present()) {
        require(next_value < values.size(), "a column lacks values");
        reading.value = from_fixed(values[next_value++], static_cast<int>(decimals));
      }
      sample.observations.back().readings.push_back(reading);
    }
  }

  void add_event(const Fields& fields) {
    const uint64_t kind = fields.number(wire::kEventKind);
    if (kind > static_cast<uint64_t>(EventKind::JobPhase)) return;  // from a later release
    sample_for_item(fields.number(wire::kEventSample))
        .events.push_back({static_cast<EventKind>(kind), Time{offset(fields.signed_number(wire::kEventTime))},
                           printable(fields.text(wire::kEventEntity)), fields.signed_number(wire::kEventCode),
                           decode_event_text(fields, static_cast<EventKind>(kind))});
  }

  bool only_usage_;
  Block block_;
  std::optional<StackDecoder> stacks_;
  size_t items_ = 0;
  size_t summary_parts_ = 0;
};

Result<Block> decode(std::string_view bytes, bool only_usage) {
  try {
    return BlockDecoder(only_usage).decode(Fields(Fields(bytes).text(wire::kRecordingBlock)));
  } catch (const std::exception& problem) {
    return fail(Error{problem.what()});
  }
}

}  // namespace

Result<Block> decode_block(std::string_view bytes) { return decode(bytes, false); }

Result<Block> decode_usage(std::string_view bytes) { return decode(bytes, true); }

}  // namespace gpuwhy::store
