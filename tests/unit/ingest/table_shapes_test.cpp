#include "base/text.h"
#include "base/units.h"
#include "ingest/open_log.h"
#include "support.h"

namespace gpuwhy {
namespace {

using enum Metric;

struct Shaped {
  explicit Shaped(const std::string& text, const ingest::LogOptions& options = {}) {
    auto source = ingest::open_log(os::Input::from_bytes("log", text), options);
    if (!source) error = source.error().message;
    while (error.empty()) {
      auto sample = (*source)->next();
      if (!sample) error = sample.error().message;
      if (!sample || !*sample) break;
      samples.push_back(std::move(**sample));
    }
    if (source) notes = (*source)->notes();
  }

  // Of the first sample: "GPU a:0 97|GPU b:0 30". Or else the error.
  std::string gpus(Metric metric = Utilization, double unit = 0.01) const {
    if (!error.empty()) return error;
    std::vector<std::string> parts;
    for (const Observation& gpu : samples.at(0).observations)
      parts.push_back(sprint("{} {:g}", gpu_label(*gpu.entity), gpu.value(metric).value_or(-unit) / unit));
    return join(parts, "|");
  }

  double seconds() const { return samples.empty() ? -1 : to_seconds(samples.back().time - samples.front().time); }

  std::string error;
  std::vector<Sample> samples;
  std::vector<std::string> notes;
};

std::string stamp(int second) {
  return sprint("2026-03-14 {:02}:{:02}:{:02}", 10 + second / 3600, second / 60 % 60, second % 60);
}

// In each round, @ is its time and ~ is `later` seconds after that.
std::string table(const std::string& header, const std::string& round, int step = 5, int later = 2, int rounds = 12) {
  std::string text = header.empty() ? "" : header + "\n";
  for (int i = 0; i < rounds; ++i)
    text += replaced(replaced(round, "@", stamp(i * step)), "~", stamp(i * step + later)) + "\n";
  return text;
}

TEST(TableMachines, AColumnThatTellsThemApartLabelsTheGpus) {
  for (const std::string name : {"hostname", "server", "instance", "ip", "pod", "container", "which_one"}) {
    const Shaped read(table("time," + name + ",gpu,gpu_util", "@,a,0,97\n@,b,0,30"));
    EXPECT_EQ(read.gpus(), "GPU a:0 97|GPU b:0 30") << name;
    EXPECT_EQ(read.seconds(), 55) << name;
  }
  EXPECT_EQ(Shaped(table("time,ip,gpu,gpu_util", "@,10.0.0.1,0,97\n@,10.0.0.2,0,30")).gpus(),
            "GPU 10.0.0.1:0 97|GPU 10.0.0.2:0 30");
  EXPECT_EQ(Shaped(table("time,server,gpu0_util", "@,a,97\n@,b,30")).gpus(), "GPU a:0 97|GPU b:0 30");
  EXPECT_EQ(
      Shaped(table("timestamp,hostname,pci.bus_id,index,utilization.gpu", "@,a,0:1:0.0,0,97\n@,b,0:1:0.0,0,30")).gpus(),
      "GPU a:0 97|GPU b:0 30");
  EXPECT_EQ(Shaped(table("time,hostname,gpu,gpu_util", "@,a,0,97")).gpus(), "GPU 0 97");
}

TEST(TableMachines, TheirTimesMayBeStaggered) {
  EXPECT_EQ(Shaped(table("time,pod,gpu,gpu_util", "@,a,0,97\n~,b,0,30", 60, 25)).gpus(), "GPU a:0 97|GPU b:0 30");
  EXPECT_EQ(Shaped(table("time,worker,gpu_util", "@,a,97\n~,b,30")).gpus(), "GPU a:0 97|GPU b:0 30");
  const std::string vague = table("time,which,gpu,gpu_util", "@,a,0,97\n~,b,0,30");
  EXPECT_TRUE(mentions(Shaped(vague).notes, "--columns 'which=host'"));
  EXPECT_EQ(Shaped(vague, {.columns = "which=host"}).gpus(), "GPU a:0 97|GPU b:0 30");
}

TEST(TableMachines, PhasesAndPodsThatFollowEachOtherAreNone) {
  EXPECT_EQ(Shaped(table("time,phase,gpu,gpu_util", "@,load,0,3\n~,train,0,97")).gpus(), "GPU 0 3");
  std::string text = "time,pod,gpu,gpu_util\n";
  for (int i = 0; i < 20; ++i) text += sprint("{},job-{},0,97\n", stamp(i), i / 10);
  EXPECT_EQ(Shaped(text).gpus(), "GPU 0 97");
}

TEST(TableMachines, RepeatsThatNothingExplainsStopTheReading) {
  const std::string twice = table("time,gpu,gpu_util", "@,0,97\n@,0,30");
  EXPECT_TRUE(contains(Shaped(twice).error, "--columns 'gpu=_'")) << Shaped(twice).gpus();
  EXPECT_EQ(Shaped(twice, {.columns = "gpu=_"}).gpus(), "GPU 0 97|GPU 1 30");
  // Two readings a second, under a clock of whole seconds.
  const Shaped coarse(table("time,gpu,gpu_util,mem_used_mb", "@,0,97,6000\n@,0,30,6000", 1));
  EXPECT_EQ(coarse.gpus(), "GPU 0 97");
  EXPECT_TRUE(mentions(coarse.notes, "12 of 24 samples have the same time"));
}

TEST(PackedCells, SeveralGpusMayShareACellOrAName) {
  for (const auto& [header, row] : std::vector<std::pair<std::string, std::string>>{
           {"time,gpu_util,mem_used_mb", R"(@,"97,30","60000,61000")"},
           {"time,gpu_util,mem_used_mb,cpu", R"(@,"97,30","600,61000",12.5)"},
           {"time,gpu_util,mem_used_mb", R"(@,"[97, 30]","[60000, 61000]")"},
           {"gpu_util,mem_used_mb", R"("[97, 30]","[60000, 61000]")"},
           {"time,gpu_util,mem_used_mb", "@,97;30,60000;61000"},
           {"time,gpu_util,mem_used_mb", "@,97 30,60000 61000"},
           {"time,gpu_util,mem_used_mb", "@,97,60000,30,61000"},
           {"time,gpu_util,mem_used_mb,gpu_util,mem_used_mb", "@,97,60000,30,61000"},
           {"time;gpu_util;mem_used_mb;gpu_util;mem_used_mb", "@;97;60.000;30;61.000"},
           {"time,gpu_util,mem_used_mb,gpu_util.1,mem_used_mb.1", "@,97,60000,30,61000"}}) {
    const Shaped read(table(header, row));
    EXPECT_EQ(read.gpus(), "GPU 0 97|GPU 1 30") << row;
    EXPECT_TRUE(read.gpus(MemoryUsed, kMiB).ends_with("GPU 1 61000")) << row;
    EXPECT_EQ(read.samples.size(), 12U) << row;
    EXPECT_FALSE(mentions(read.notes, "Skipped")) << row;
  }
  EXPECT_EQ(Shaped(table("time,index,gpu_util,index,gpu_util", "@,2,97,5,30")).gpus(), "GPU 2 97|GPU 5 30");
}

TEST(PackedCells, ACommaThatMayBeEitherNeedsAFlag) {
  const std::string text = table("time,gpu_util", R"(@,"97,30")");
  EXPECT_TRUE(contains(Shaped(text).error, "'gpu_util', which may be two GPUs' values")) << Shaped(text).gpus();
  EXPECT_EQ(Shaped(text, {.gpu_count = 2}).gpus(), "GPU 0 97|GPU 1 30");
  EXPECT_EQ(Shaped(text, {.gpu_count = 1}).gpus(), "GPU 0 97.3");
  EXPECT_EQ(Shaped(table("time;gpu_util", "@;97,3")).gpus(), "GPU 0 97.3");
  EXPECT_EQ(Shaped(table("time,gpu_util,power_w", R"(@,97,"385,7")")).gpus(Power, 1), "GPU 0 385.7");
  EXPECT_EQ(Shaped(table("time,power_w,mem_used_mb", R"(@,385.7,"60,000")")).gpus(MemoryUsed, kMiB), "GPU 0 60000");
}

TEST(PackedCells, APartOverItsWholeGivesBoth) {
  const Shaped read(table("time,gpu,util,memory,power", "@,0,97%,60000/81920 MiB,385.5W / 400W"));
  EXPECT_EQ(read.gpus(MemoryUsed, kMiB), "GPU 0 60000");
  EXPECT_EQ(read.gpus(MemoryTotal, kMiB), "GPU 0 81920");
  EXPECT_EQ(read.gpus(Power, 1), "GPU 0 385.5");
  EXPECT_EQ(read.gpus(PowerLimit, 1), "GPU 0 400");
}

TEST(TrackerNames, HaveTheirTrackersMeanings) {
  const Shaped wandb(
      table("_timestamp,system.gpu.0.gpu,system.gpu.0.memory,system.gpu.0.memoryAllocated,system.gpu.0.powerWatts,"
            "system.memory",
            "@,97,40,73,385.5,12"));
  EXPECT_EQ(wandb.gpus(), "GPU 0 97");
  EXPECT_EQ(wandb.gpus(MemoryBusy), "GPU 0 40");
  EXPECT_EQ(wandb.gpus(MemoryUsed, 1), "GPU 0 -1");
  EXPECT_EQ(wandb.gpus(Power, 1), "GPU 0 385.5");
  const Shaped mlflow(
      table("timestamp,system/gpu_1_utilization_percentage,system/gpu_1_memory_usage_megabytes", "@,97,629.146"));
  EXPECT_EQ(mlflow.gpus(), "GPU 1 97");
  EXPECT_EQ(mlflow.gpus(MemoryUsed, 1e6), "GPU 1 629.146");
}

TEST(TrackerNames, NoMappingIsOfferedThatANameContradicts) {
  const std::string error = Shaped(table("time,my_gpu0_xwatts,my_gpu1_xwatts", "@,300,300")).error;
  EXPECT_TRUE(contains(error, "Its columns are 'time' and 'my_gpuN_xwatts'.")) << error;
  EXPECT_TRUE(contains(error, "'my_gpuN_xwatts=power.draw'")) << error;
}

TEST(TableOrder, RowsAreSortedByTime) {
  for (const std::string header : {"time,gpu,gpu_util", "timestamp, index, utilization.gpu [%]"}) {
    const Shaped by_gpu(table(header, "@,0,97") + table("", "@,1,30"));
    EXPECT_EQ(by_gpu.gpus(), "GPU 0 97|GPU 1 30");
    EXPECT_EQ(by_gpu.seconds(), 55);
    std::string text = header + "\n";
    for (int i = 5000; i >= 0; --i) text += sprint("{},0,{}\n", stamp(5 * i), i == 0 ? 12 : 97);
    const Shaped newest_first(text);
    EXPECT_EQ(newest_first.gpus(), "GPU 0 12");
    EXPECT_EQ(newest_first.seconds(), 25000);
  }
}

TEST(TableOrder, DisorderThatShowsLateStopsTheReading) {
  const Shaped read(table("timestamp,index,utilization.gpu", "@,0,97", 1, 0, 5000) + table("", "@,1,30"));
  EXPECT_TRUE(contains(read.error, "the time goes back to the start for GPU 1")) << read.error;
}

TEST(TableOrder, TimesMayBeOnlyDigits) {
  for (const std::string day : {"", "20260314"}) {
    const Shaped read(sprint("time,gpu_util\n{0}095950,97\n{0}095955,97\n{0}100000,97\n{0}100005,97\n", day));
    EXPECT_EQ(read.seconds(), 15) << day << read.error;
  }
  EXPECT_EQ(Shaped("time,gpu_util\n100050,97\n100060,97\n100070,97\n").seconds(), 20);
}

TEST(KeyedLines, AreReadInEachNotation) {
  for (const std::string round : {R"({"time":"@","device":"cuda:0","utilization":{"gpu":97},"power":300})"
                                  "\n"
                                  R"({"time":"@","device":"cuda:1","utilization":{"gpu":30},"power":100})",
                                  "{'time': '@', 'gpu': 0, 'util': 97, 'power_w': 300, 'fan': None}\n"
                                  "{'time': '@', 'gpu': 1, 'util': 30, 'power_w': 100, 'fan': None}",
                                  "@ GPU 0: util=97% power=300W\n@ GPU 1: util=30% power=100W",
                                  "[@] gpu=0 util=97 power_w=300\n[@] gpu=1 util=30 power_w=100",
                                  "@ GPU0 util=97% power=300W | GPU1 util=30% power=100W",
                                  "@,123 - INFO - GPU 0 | Utilization: 97% | Power: 300/400 W\n"
                                  "@,123 - INFO - GPU 1 | Utilization: 30% | Power: 100/400 W"}) {
    const Shaped read(table("", round));
    EXPECT_EQ(read.gpus(), "GPU 0 97|GPU 1 30") << round;
    EXPECT_EQ(read.gpus(Power, 1), "GPU 0 300|GPU 1 100") << round;
    EXPECT_EQ(read.seconds(), 55) << round;
  }
}

}  // namespace
}  // namespace gpuwhy
