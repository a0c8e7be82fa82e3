#include "base/units.h"
#include "ingest/formats.h"
#include "ingest/text/timestamp.h"
#include "support.h"

namespace gpuwhy {
namespace {

struct Log {
  std::string rows;  // "seconds gpu utilization% MiB W" for each, with - for what is absent
  std::vector<std::string> notes;
  std::string error;
  std::string verdict;
  double seconds = 0;
};

Log read(const std::string& text, const ingest::LogOptions& options = {}) {
  auto source = ingest::open_parsed_log(os::Input::from_bytes("log", text), ingest::kSmiCsv, options);
  if (!source) return {.error = source.error().message};
  Log log;
  diagnose::Engine engine((*source)->info().time_base);
  const std::vector<Sample> samples = drain(**source);
  for (const Sample& sample : samples) {
    engine.add(sample);
    log.seconds += to_seconds(sample.span);
    for (const Observation& gpu : sample.observations) {
      const auto show = [&](Metric metric, double unit) {
        return gpu.value(metric) ? sprint("{:g}", *gpu.value(metric) / unit) : "-";
      };
      log.rows += sprint("{:g} {} {} {} {}|", to_seconds(sample.time - samples.front().time), gpu.entity->id,
                         show(Metric::Utilization, 0.01), show(Metric::MemoryUsed, kMiB), show(Metric::Power, 1));
    }
  }
  log.notes = (*source)->notes();
  log.verdict = verdict(engine.finish());
  return log;
}

std::string utf16(std::string_view ascii, bool big_endian) {
  std::string bytes;
  for (const char c : ascii) bytes += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return bytes;
}

std::string repeated(int times, const std::function<std::string(int)>& line) {
  std::string text;
  for (int i = 0; i < times; ++i) text += line(i);
  return text;
}

std::string at(int second, int milli = 0) {
  return sprint("2026/03/14 10:{:02}:{:02}.{:03}", second / 60, second % 60, milli);
}

const std::string kHeader = "timestamp, utilization.gpu [%], memory.used [MiB], power.draw [W]";
const std::string kFirst = "2026/03/14 10:00:00.000, 50 %, 10549 MiB, 70.25 W";
const std::string kSecond = "2026/03/14 10:00:01.500, 100 %, 2000 MiB, 312.50 W";
const std::string kClean = kHeader + "\n" + kFirst + "\n" + kSecond + "\n";
const std::string kCleanRows = "0 gpu0 50 10549 70.25|1.5 gpu0 100 2000 312.5|";

TEST(SmiCsv, ReadsTheSameHoweverItWasSaved) {
  const std::string crlf = kHeader + "\r\n" + kFirst + "\r\n\r\n" + kSecond + "\r\n";
  for (const std::string& text : std::vector<std::string>{
           kClean,
           crlf,
           "\xEF\xBB\xBF" + kClean,
           "\xFF\xFE" + utf16(crlf, false),
           utf16(kClean, true),
           join({kHeader, kFirst, kSecond}, "\r"),
           join({kHeader, kFirst, kHeader, kSecond, ""}, "\n"),
           kHeader + "\n2026/03/14 10:00:00.000, 50, 10549, 70.25\n2026/03/14 10:00:01.500, 100, 2000, 312.50",
           join({"sep=;", "Timestamp;Utilization.GPU;Memory.Used;Power.Draw",
                 "14.03.2026 10:00:00,000;50%;10.549;70,25", ";;;", "14.03.2026 10:00:01,500;100%;2.000;312,5"},
                "\n"),
           join({"time\tgpu_util\tmem_used_mb\tPower (W)", "1773482400\t50\t10549\t70.25",
                 "1773482401.5\t100\t2000\t312.5"},
                "\n"),
           join({"date,time,utilization.gpu,memory.used,power.draw,", R"(3/14/2026,10:00:00 AM,50,"10,549",70.25,)",
                 R"(3/14/2026,10:00:01.5 AM,100,"2,000",312.5,)", ""},
                "\n"),
       }) {
    EXPECT_EQ(read(text).rows, kCleanRows) << text;
  }
}

TEST(SmiCsv, AbsentIsNeverZero) {
  for (const char* cell : {"[N/A]", "N/A", "[Not Supported]", "[Unknown Error]", "[Insufficient Permissions]", "ERR!",
                           "", "4294967295 %"}) {
    EXPECT_EQ(read(sprint("utilization.gpu, power.draw\n{}, 70 W\n", cell)).rows, "0 gpu0 - - 70|") << cell;
  }
}

TEST(SmiCsv, ALastLineCutAnywhereIsLeftOut) {
  const std::string third = "2026/03/14 10:00:03.000, 100 %, 2000 MiB, 312.50 W";
  for (size_t size = 1; size < third.size(); ++size)
    EXPECT_EQ(read(kClean + third.substr(0, size)).rows, kCleanRows) << size;
  EXPECT_TRUE(mentions(read(kClean + third.substr(0, 40)).notes, "cut short"));
}

TEST(SmiCsv, SkippedLinesAreCountedAndTheFirstShown) {
  const Log log = read("Job 12 starting\n" + kHeader + "\n" + kFirst + "\nepoch 1, loss 0.3\n" + kSecond + "\n");
  EXPECT_EQ(log.rows, kCleanRows);
  EXPECT_TRUE(mentions(log.notes, "Skipped 2 lines. The first is line 1"));
}

TEST(SmiCsv, APaddedTitleIsNoGpuAndAnUnknownUnitIsTold) {
  const Log log = read("Report,,\nuuid, utilization.gpu, memory.used [pages]\nGPU-1, 5, 7\n");
  EXPECT_EQ(log.rows, "0 GPU-1 5 - -|");
  EXPECT_TRUE(mentions(log.notes, "Did not use 1 column: 'memory.used'"));
}

TEST(SmiCsv, OldAndNewNamesOfTheThrottleReasonsAgree) {
  for (const char* text : {"utilization.gpu, clocks_throttle_reasons.active\n99, 0x0000000000000020\n",
                           "utilization.gpu, clocks_event_reasons.sw_thermal_slowdown\n99, Active\n"}) {
    EXPECT_EQ(read(text).verdict, "thermal-throttling");
  }
}

TEST(SmiCsv, WithNoHeaderOnlyWhatIsCertainIsInferred) {
  const std::string rows = kFirst + "\n" + kSecond + "\n";
  EXPECT_TRUE(mentions({read(rows).error}, "--columns timestamp,utilization.gpu,memory.used,power.draw"));
  EXPECT_EQ(read(rows, {.columns = "timestamp,utilization.gpu,memory.used,power.draw"}).rows, kCleanRows);
  EXPECT_TRUE(
      mentions({read(rows, {.columns = "timestamp,power.draw,_,_"}).error}, "'50 %' is not a value of power.draw"));
  EXPECT_TRUE(
      mentions({read(rows, {.columns = "timestamp,utilization.gpus"}).error}, "'utilization.gpus' is not a field"));
  EXPECT_TRUE(mentions({read(rows, {.columns = "utilization.gpu"}).error}, "4 values where 1"));
  EXPECT_TRUE(mentions(read(repeated(20, [](int i) { return sprint("{}, {}.5 W\n", at(i), 60 + i); })).notes,
                       "timestamp,power.draw"));
}

TEST(SmiCsv, WithNoTimesTheIntervalIsStated) {
  const std::string text = "utilization.gpu [%]\n1 %\n2 %\n";
  EXPECT_TRUE(mentions(read(text).notes, "assumed to be 1 s apart"));
  EXPECT_EQ(read(text, {.interval = 5s}).rows, "0 gpu0 1 - -|5 gpu0 2 - -|");
}

TEST(SmiCsv, GpusWithNoIndexAreToldApart) {
  const std::string two = "0 gpu0 90 - -|0 gpu1 10 - -|1 gpu0 90 - -|1 gpu1 10 - -|2 gpu0 90 - -|2 gpu1 10 - -|";
  const Log by_time = read("timestamp, utilization.gpu\n" +
                           repeated(3, [](int i) { return sprint("{}, 90\n{}, 10\n", at(i), at(i, 4)); }));
  EXPECT_EQ(by_time.rows, two);
  EXPECT_TRUE(mentions(by_time.notes, "cycle through 2 GPUs"));
  EXPECT_EQ(
      read(repeated(
               3, [](int i) { return sprint("Sat Mar 14 10:00:0{} UTC 2026\nutilization.gpu [%]\n90 %\n10 %\n", i); }))
          .rows,
      two);
  EXPECT_EQ(
      read("utilization.gpu, temperature.gpu\n" + repeated(3, [](int i) { return sprint("90, 7{}\n10, 35\n", i); }))
          .rows,
      two);
  const std::string bare = "utilization.gpu\n" + repeated(3, [](int) { return "90\n10\n"; });
  EXPECT_TRUE(mentions(read(bare).notes, "--gpu-count"));
  EXPECT_EQ(read(bare, {.gpu_count = 2}).rows, two);
}

TEST(SmiCsv, AGpuThatStopsAppearingIsLostButOneMissingRowIsNot) {
  const auto without_gpu_1 = [](int from, int to) {
    return read("timestamp, index, utilization.gpu\n" +
                repeated(12,
                         [=](int i) {
                           return sprint("{}, 0, 99\n", at(i)) +
                                  (i >= from && i < to ? "" : sprint("{}, 1, 99\n", at(i)));
                         }))
        .verdict;
  };
  EXPECT_EQ(without_gpu_1(4, 9), "gpu-lost");
  EXPECT_EQ(without_gpu_1(4, 5), "");
  EXPECT_EQ(without_gpu_1(11, 12), "");
  EXPECT_EQ(read("index, utilization.gpu\n0, [GPU is lost]\n").verdict, "gpu-lost");
  EXPECT_EQ(read(kClean + "Unable to determine the device handle for GPU 0000:01:00.0: GPU is lost.\n").verdict,
            "gpu-lost");
}

TEST(SmiCsv, AGapOrAClockSetBackIsNotGpuTime) {
  for (const int jump : {3000, -100}) {
    const Log log = read("timestamp, utilization.gpu\n" +
                         repeated(10, [=](int i) { return at(100 + i + (i >= 5 ? jump : 0)) + ", 99\n"; }));
    EXPECT_EQ(log.seconds, 10);
    EXPECT_TRUE(mentions(log.notes, jump > 0 ? "1 gap" : "jumps back"));
  }
}

TEST(SmiCsv, TimesThatBeginAfterTheFirstTickFollowOn) {
  const Log log = read(repeated(4, [](int i) { return sprint("utilization.gpu [%]\n9{} %\n{}\n", i, at(5 * i)); }));
  EXPECT_EQ(log.rows, "0 gpu0 90 - -|5 gpu0 91 - -|10 gpu0 92 - -|15 gpu0 93 - -|");
  EXPECT_FALSE(mentions(log.notes, "gap"));
}

TEST(SmiCsv, AnErrorAboveTheHeaderNamesItsOwnLine) {
  EXPECT_TRUE(mentions({read("03/04/2026 10:00:00\nstarting\nutilization.gpu\n5\n").error}, "log, line 1: the date"));
}

TEST(SmiCsv, AnAmbiguousDateNamesTheFlag) {
  const std::string text = "timestamp, utilization.gpu\n03/04/2026 10:00:00, 5\n";
  EXPECT_TRUE(mentions({read(text).error}, "--date-order"));
  EXPECT_EQ(read(text, {.date_order = ingest::DateOrder::DayFirst}).rows, "0 gpu0 5 - -|");
}

TEST(Timestamp, ReadsTheUsualSpellings) {
  for (const char* text : {"2026/03/14 13:50:18", "2026-03-14T14:50:18+01:00", "Sat Mar 14 01:50:18 PM EST 2026",
                           "Sat 14 Mar 2026 13:50:18 UTC", "14-Mar-2026 13:50:18", "3/14/26 1:50:18 pm",
                           "1773496218000", "=== 2026-03-14 08:50:18 -0500 ==="}) {
    EXPECT_EQ(format_date_time(ingest::TimestampParser().parse(text).value_or(ingest::Timestamp{}).time),
              "2026-03-14 13:50:18")
        << text;
  }
  for (const char* text :
       {"", "81559", "2026/02/30 10:00:00", "2026/03/14 25:00:00", "epoch 3 of 10 took 1:30", "00000000:01:00.0"}) {
    EXPECT_FALSE(ingest::TimestampParser().parse(text)) << text;
  }
}

}  // namespace
}  // namespace gpuwhy
