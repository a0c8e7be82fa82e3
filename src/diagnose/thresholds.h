#pragma once

#include "base/time.h"
#include "base/units.h"

// Every threshold of the states and the findings, each with its reason. Shares are from 0 to 1 and times are seconds.
// They start from published figures and real logs. Change one only on the evidence of real recordings.
namespace gpuwhy::diagnose::threshold {

// --- Windows

inline constexpr double kWindowSeconds = 1.9;  // two ticks of a second, whatever their jitter

// --- States, on any GPU

inline constexpr double kNoWork = 0.02;           // an idle GPU blips to 1% when something queries it
inline constexpr double kActivity = 0.05;         // one reading below this is a pause
inline constexpr double kFullyBusy = 0.80;        // healthy training loses a little to logging and syncs
inline constexpr double kHeldBytes = 256 * kMiB;  // about the smallest CUDA context; X alone takes less
inline constexpr double kPauseWithinWork = 10;    // a shorter pause between spells of work is waiting
inline constexpr double kCodecBound = 0.50;       // two saturated encoders of three read 60%
inline constexpr double kCodecInUse = 0.10;
inline constexpr double kPinned = 0.98;          // a spinning kernel never ends
inline constexpr double kSpinMemoryBusy = 0.02;  // and touches next to no memory
inline constexpr double kSpinPcieRate = 0.5e9;   // polling host memory is traffic too, but not this much
inline constexpr double kSpinNvlinkRate = 0.1e9;
inline constexpr double kLinkSaturated = 0.60;  // of PCIe's raw rate; pinned copies reach about 0.8

// --- States, with activity counters

inline constexpr double kSpinPipes = 0.005;  // tensor, FP16, FP32 and FP64
inline constexpr double kSpinDram = 0.01;
inline constexpr double kSpinOccupancy = 0.25;          // a collective waits in a few blocks, and does not fill the GPU
inline constexpr double kSpinPowerWithCounters = 0.50;  // only to exclude work on pipes that are not counted
inline constexpr double kFewSms = 0.25;                 // of the busy time; NVIDIA calls under 0.5 poor
inline constexpr double kLaunchBoundUtilization = 0.40;
inline constexpr double kEvenUtilization = 0.30;  // highest minus lowest reading: no gaps to be seen
inline constexpr double kLaunchBoundDram = 0.20;
inline constexpr double kTransferSms = 0.30;
inline constexpr double kTransferPcieRate = 4e9;  // feeding batches rarely takes a quarter of PCIe 3
inline constexpr double kTransferNvlinkRate = 30e9;
inline constexpr double kDramBound = 0.60;  // DRAM activity tops out near 0.8
inline constexpr double kDramBoundTensor = 0.20;
inline constexpr double kPipeBound = 0.40;  // well-tuned training has an MFU of about this

// --- States, without them: power is a share of the limit

inline constexpr double kSpinPower = 0.30;           // hung H100s draw 14% and V100s 18%
inline constexpr double kSpinPowerAfterWork = 0.50;  // of the limit, and of what it drew at work: small cards idle high
inline constexpr double kLightPower = 0.40;
inline constexpr double kLightMemoryBusy = 0.15;
inline constexpr double kSaturatedMemoryBusy =
    0.90;  // it is time, not bandwidth: a GEMM at 690 of 700 W reads up to 0.89
inline constexpr double kFullPower = 0.85;
inline constexpr double kComputeMemoryBusy = 0.50;

// --- Findings: sampling

inline constexpr double kShortestRun = 2.5;    // under this, nothing is said of patterns
inline constexpr double kCoarseSampling = 20;  // readings this far apart show averages, not steps
inline constexpr double kDominantShare = 0.50;

// --- Findings: gaps

inline constexpr double kGapEpisodeBridge = 30;  // a pause or a busy spell this short does not end the pattern
inline constexpr double kFirstStep = 3;  // of unbroken work after its first window; more is not counted among the gaps
inline constexpr double kUnderusedUtilization = 0.70;
inline constexpr double kUnderusedWarning = 0.50;
inline constexpr double kBurstPause = 0.25;        // of the run: one pause this long means bursts, not steps
inline constexpr double kShortestDip = 20;         // of low use within a busy run
inline constexpr double kLongDip = 120;            // longer than most evaluation passes
inline constexpr double kLongUnderuse = 3600;      // bursts for this long are a waste, whatever their reason
inline constexpr double kLossWorthTelling = 0.10;  // of the run,
inline constexpr double kLongLoss = 600;           // or this long
inline constexpr double kWorkerBusy = 0.75;        // running or ready to; handing over a batch takes the rest
inline constexpr double kWorkerAsleep = 0.50;
inline constexpr double kChildIsWorker = 0.20;  // cores: an unnamed child that uses this much is doing the job's work
inline constexpr double kWorkerBlocked = 0.30;
inline constexpr double kQuotaHit = 0.30;  // of its periods; bursts alone touch a quota now and then
inline constexpr double kCoresFull = 0.85;
inline constexpr double kIoPressure = 0.20;
inline constexpr double kMemoryPressure = 0.10;
inline constexpr double kStorageRate = 1e6;
inline constexpr double kThreadBusy = 0.85;
inline constexpr double kBeyondSpinning = 0.20;  // cores
inline constexpr double kManyThreads = 1.8;      // cores; CUDA's own threads and the pinning thread add some to one

// --- Findings: time

inline constexpr double kSuspicion = 4;            // the least that a hang or an idle holder must be seen for
inline constexpr double kHang = 60;                // well before PyTorch's ten-minute collective timeout
inline constexpr double kHangPowerSpread = 0.10;   // standard deviation over mean
inline constexpr double kProgressWriteRate = 1e6;  // a checkpoint, as against a log file
inline constexpr double kProgressNetworkRate = 20e6;
inline constexpr double kStopped = 60;  // a pause after work is suspect from here on
inline constexpr double kIdleHeld = 900;
inline constexpr unsigned kFewestReadings = 5;  // each covers as little as 1/6 s, however far apart they are

// --- Findings: clocks and sensors

inline constexpr double kThrottledShare = 0.05;  // of the run,
inline constexpr double kLongThrottle = 60;      // or this long
inline constexpr double kClockHeldDown = 0.97;   // of the highest; some laptops raise the thermal flag at full clock
inline constexpr double kAtPowerLimit = 0.97;
inline constexpr double kPowerCappedShare = 0.25;  // of the busy time
inline constexpr double kLimitLowered = 0.98;      // of the default
inline constexpr double kStuckSeconds = 60;        // real power readings differ in their last digit within seconds
inline constexpr double kStuckTemperatureSwing = 10;
inline constexpr double kStuckUtilizationSwing = 0.50;

inline constexpr double kFlatPower = 0.015;  // deviation over mean; a real capped log has 0.1% and its uncapped twin 2%
inline constexpr double kFlatPowerSeconds = 20;
inline constexpr double kSaggingClock = 0.92;  // of the highest seen
inline constexpr double kLockedClock = 0.75;   // of the maximum; GeForce cards run at 80% of theirs when well
inline constexpr double kLittleHeadroom = 5;   // °C
inline constexpr double kHotCore = 85;         // °C, where the GPU's own limit is unknown
inline constexpr double kHotMemory = 92;       // °C; HBM is rated to 95

// --- Findings: cooling, in °C unless it is a share or a time

inline constexpr double kHeatingPower = 0.50;  // of the limit
inline constexpr double kFansNeeded = 80;      // zero-RPM modes end at about 60
inline constexpr double kFansNeededAtHotspot = 100;
inline constexpr double kFanSpinUp = 8;        // a fan is read every 5 s, and takes a few to start
inline constexpr double kUsualInlet = 25;      // where no BMC tells it
inline constexpr double kWarmInlet = 27;       // the top of ASHRAE's recommended range
inline constexpr double kHotInlet = 35;        // and of its class A2
inline constexpr double kWarmCore = 75;        // a cooler GPU loses nothing, however its peers do
inline constexpr double kHotterPerWatt = 15;   // than the worst peer would be at the same power
inline constexpr double kHotterOutright = 10;  // than every peer is
inline constexpr double kLikePower = 0.75;     // a peer that draws less than this share is no measure
inline constexpr int kFewestThermalPeers = 3;  // so that one of them shares its row
inline constexpr double kHeatSettles = 120;    // a heat sink warms up within a minute or two

// --- Findings: jobs on several GPUs, and several jobs on one

inline constexpr double kRankBusy = 0.90;
inline constexpr double kWaitingPeer = 0.95;
inline constexpr double kSlowClock = 0.90;   // of the peers' median; healthy GPUs differ by 5%
inline constexpr double kUnevenWork = 1.25;  // times the peers' median
inline constexpr double kStraggler = 120;    // slow spells of tens of seconds are common
inline constexpr double kCompetingShare = 0.10;
inline constexpr double kAlikeLoss = 0.15;  // of the run: GPUs whose losses are this close are told together

// --- Findings: checkpoints, arithmetic and links

inline constexpr double kCheckpointWriteRate = 10e6;
inline constexpr double kShortestCheckpoint = 1;
inline constexpr double kMostWriting = 0.80;      // of the time; more is the job's output, not a burst
inline constexpr double kCheckpointShare = 0.05;  // of the run; less is a fair price for the safety
inline constexpr double kManySms = 0.50;          // these four are shares of the busy time
inline constexpr double kHeavyFp32 = 0.20;
inline constexpr double kIdleTensor = 0.02;
inline constexpr double kFp64InUse = 0.10;
inline constexpr double kLinkLoad = 0.50;
inline constexpr double kLinkSeconds = 5.5;   // the link is read every 5 s, and may have been read at idle
inline constexpr double kLinkErrorRate = 10;  // a second; a sound link has a few in a day

// --- Findings: memory and size

inline constexpr double kLeak = 600;  // caching allocators settle within minutes
inline constexpr double kLeakSuspicion = 25;
inline constexpr double kLeakBytes = 32 * kMiB;  // allocators grow in blocks of 2 and 20 MiB
inline constexpr double kUrgentLeak = 3600;      // until memory is full
inline constexpr double kHarmlessLeak = 14 * 86400;
inline constexpr double kNearlyFull = 0.03;  // free; vLLM leaves 8% and TensorFlow a little over 3%
inline constexpr double kNoHeadroom = 0.01;
inline constexpr double kFullAtFailure = 0.10;  // the allocation that failed was larger than what was free
inline constexpr double kCacheFlush = 0.03;
inline constexpr int kFlushes = 3;
inline constexpr double kSharedMemoryFull = 0.90;
inline constexpr double kOversized = 600;
inline constexpr double kOversizedSuspicion = 60;
inline constexpr double kSliceMemory = 0.85;  // of a profile's nominal size, of which about 95% is usable
inline constexpr double kSliceCompute = 0.80;

// --- Phases

inline constexpr double kShortestPhase = 10;
inline constexpr double kLongestStartUp = 1200;
inline constexpr double kStartUpMemory = 0.80;  // it begins with less than this share of the job's memory

// --- Comparisons

inline constexpr double kNoiseSigmas = 3;
inline constexpr double kLeastRateChange = 0.02;  // a large cluster's throughput drifts by 1-2% over a day
inline constexpr double kLeastWallChange = 0.05;
inline constexpr double kLeastWallSeconds = 0.5;
inline constexpr double kSameWork = 0.02;
inline constexpr double kCriticalRegression = 0.25;
inline constexpr double kLeastSpread = 0.005;  // of the median, however alike the earlier runs were
inline constexpr unsigned kFewestBaselineRuns = 3;

// --- Faults

// Reports of one fault this close together are one burst. A GSP that has stopped times out every 6 s.
inline constexpr Duration kFaultBurst = 10s;

// A lesser fault from this long before a worse one until this long after it is part of the same incident. Switches
// have been seen to notice a lost GPU 12 s late.
inline constexpr Duration kFaultLead = 10s;
inline constexpr Duration kFaultWake = 60s;

// A sound GPU corrects a few errors a day, and one that was failing was reported at 17,000 a second. Not tuned on
// recordings: the line is drawn well clear of both.
inline constexpr double kFewestCorrectedErrors = 100;
inline constexpr double kCorrectedErrorsPerSecond = 1;

}  // namespace gpuwhy::diagnose::threshold
