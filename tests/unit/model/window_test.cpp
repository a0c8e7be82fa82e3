#include "model/window.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <set>

#include "model/gpu_models.h"

namespace gpuwhy {
namespace {

TEST(Window, MergesToTheSameWhereverItWasCut) {
  EXPECT_TRUE(rc::check([](const std::vector<uint8_t>& readings, size_t cut) {
    std::array<GpuWindow, 3> windows;  // all, and the two parts
    for (size_t i = 0; i < readings.size(); ++i) {
      const int value = readings[i] % 3;
      for (GpuWindow* window : {&windows[0], &windows[i < cut % readings.size() ? 1 : 2]}) {
        window->gpu = job_entity();
        window->metrics.add(Metric::Power, value, 1);
        window->work_pattern.merge(value == 0 ? WorkPattern::pause(1) : WorkPattern::work(1, value == 2));
      }
    }
    windows[1].merge(windows[2]);
    const auto figures = [](const GpuWindow& w) {
      const WorkPattern& r = w.work_pattern;
      return std::tuple(w.mean(Metric::Power), w.metrics.max(Metric::Power), r.lead, r.tail, r.gaps, r.gap_seconds,
                        r.longest_gap, r.partial);
    };
    return figures(windows[0]) == figures(windows[1]);
  }));
}

TEST(Catalogue, NamesAreUniqueAndCountersSaySo) {
  std::set<std::string_view> names;
  for (const MetricInfo& metric : all_metrics()) {
    EXPECT_TRUE(names.insert(metric.name).second) << metric.name;
    EXPECT_EQ(metric.name.ends_with("_total"), metric.kind == MetricKind::Counter) << metric.name;
  }
}

TEST(GpuModels, MatchWholeNamesOnly) {
  EXPECT_EQ(find_gpu_model("NVIDIA L4")->fp16_tflops, 121);
  EXPECT_EQ(find_gpu_model("l40s")->fp16_tflops, 362);
  EXPECT_EQ(find_gpu_model("NVIDIA H100"), nullptr);
}

TEST(Window, FindsAMachinesGpusInTheirOrder) {
  Window window;
  for (const char* host : {"b", "a", "b", "c", "a"}) window.gpus.push_back({.gpu = share({.host = host})});
  window.index_by_host();
  EXPECT_TRUE(std::ranges::equal(window.positions_on("a"), std::vector<size_t>{1, 4}));
  EXPECT_TRUE(std::ranges::equal(window.positions_on("b"), std::vector<size_t>{0, 2}));
  EXPECT_TRUE(window.positions_on("d").empty());
}

}  // namespace
}  // namespace gpuwhy
