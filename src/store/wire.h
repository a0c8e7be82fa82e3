#pragma once

#include <array>
#include <cstdint>

#include "model/summary.h"

// The field numbers of docs/reference/recording.proto, shared by the encoder and the decoder.
namespace gpuwhy::store::wire {

inline constexpr uint32_t kRecordingBlock = 1;

enum BlockField : uint32_t { kSampleTimes = 1, kSampleSpans, kTrack, kEvent, kSimulated, kTimeBase, kFrame, kStack };
enum TrackField : uint32_t { kEntity = 1, kTrackSamples, kHealth, kColumn, kSummary, kStacks, kKernels };
enum ColumnField : uint32_t { kMetric = 1, kDecimals, kColumnSamples, kOffsets, kSpans, kAbsences, kValues };
enum EventField : uint32_t { kEventSample = 1, kEventKind, kEventTime, kEventEntity, kEventCode, kEventText };
enum EntityField : uint32_t {
  kKind = 1,
  kGraphicsOnly = 13,
  kStarted = 16,
  kOwner = 25,
  kDetail = 26,
  kServerGpu = 31,
  kSetting = 32
};
enum DetailField : uint32_t { kDetailName = 1, kDetailText };
enum SummaryField : uint32_t {
  kSummarySample = 1,
  kStates,
  kTicks,
  kUtilizationReadings,
  kRhythmTimes,
  kGaps,
  kWorked,
  kFinding,
  kUsage,
  kSummaryKind
};
enum FindingField : uint32_t {
  kFindingId = 1,
  kFindingCause,
  kSeverity,
  kConfidence,
  kFindingJob,
  kWaitingGpu,
  kOddGpu,
  kFindingStart,
  kFindingEnd,
  kLost,
  kWaited,
  kSpeedup,
  kFindingSummary,
  kEvidence,
  kAdvice,
  kFact,
  kWhere
};
enum FactField : uint32_t { kFactName = 1, kFactNumbers, kFactTexts, kFactIsList };
enum FrameField : uint32_t { kFunction = 1, kFile, kLine, kSource };
enum StackField : uint32_t { kStackFrames = 1 };
enum StacksField : uint32_t {
  kStacksSample = 1,
  kAccess,
  kPythonVersion,
  kStackOffsets,
  kStackSpans,
  kRoles,
  kThreadStates,
  kStackPositions
};
enum KernelsField : uint32_t {
  kKernelsSample = 1,
  kTimeSplit,
  kCopies,
  kSyncSeconds,
  kKernelTime,
  kIdleTime,
  kTracedStep,
  kCollectiveRun,
  kSmCount,
  kCapability,
  kTracedRank,
  kTracedWorldSize
};
enum KernelTimeField : uint32_t { kKernelName = 1, kKernelCalls, kKernelFigures };
enum IdleTimeField : uint32_t { kIdleCause = 1, kIdleCall, kIdleFrame, kIdleSeconds };
enum TracedStepField : uint32_t { kStepName = 1, kStepTime };
enum CollectiveRunField : uint32_t { kCollectiveEnd = 1, kCollectiveSeconds, kCollectiveKind };
enum HotSpotField : uint32_t { kSpotFrame = 1, kSpotActivity, kSpotRole, kSpotShare, kSpotRank };
enum UsageField : uint32_t { kParty = 1, kWho, kUsageCause, kUsageTime, kMillijoules };

// In the order of Summary.rhythm.
inline constexpr std::array kRhythmSeconds{&WorkPattern::seconds, &WorkPattern::lead,        &WorkPattern::tail,
                                           &WorkPattern::partial, &WorkPattern::gap_seconds, &WorkPattern::longest_gap};

inline constexpr int kSpeedupDecimals = 6;
inline constexpr int kJouleDecimals = 3;

template <typename T>
struct EntityMember {
  uint32_t field;
  T Entity::* member;
};

inline constexpr uint32_t kEntityJob = 20;

inline constexpr auto kEntityTexts = std::to_array<EntityMember<std::string>>({
    {2, &Entity::id},
    {3, &Entity::host},
    {4, &Entity::name},
    {7, &Entity::uuid},
    {8, &Entity::pci_address},
    {9, &Entity::vendor},
    {10, &Entity::driver_version},
    {11, &Entity::gpu},
    {12, &Entity::process},
    {17, &Entity::user},
    {18, &Entity::command},
    {19, &Entity::owner},
    {22, &Entity::cgroup},
    {24, &Entity::visible_gpus},
    {27, &Entity::parent},
});

// Their field numbers count from 1.
inline constexpr std::array kOwnerTexts{&Owner::container, &Owner::runtime,   &Owner::pod,       &Owner::pod_namespace,
                                        &Owner::pod_uid,   &Owner::slurm_job, &Owner::slurm_step};

inline constexpr auto kEntityNumbers = std::to_array<EntityMember<std::optional<int>>>({{5, &Entity::index},
                                                                                        {6, &Entity::minor},
                                                                                        {14, &Entity::pid},
                                                                                        {21, &Entity::rank},
                                                                                        {28, &Entity::instance},
                                                                                        {29, &Entity::world_size}});

inline constexpr auto kEntityMaps = std::to_array<EntityMember<std::vector<std::pair<std::string, std::string>>>>(
    {{kDetail, &Entity::details}, {kSetting, &Entity::settings}});

inline constexpr auto kEntityLists =
    std::to_array<EntityMember<std::vector<int>>>({{15, &Entity::ancestors}, {23, &Entity::cpus}});

}  // namespace gpuwhy::store::wire
