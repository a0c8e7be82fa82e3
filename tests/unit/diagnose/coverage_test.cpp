#include "model/coverage.h"

#include "model/summary.h"
#include "support.h"

namespace gpuwhy {
namespace {

// A row of utilization and power each `span`, as in a log.
Coverage coverage_of_rows(Duration span, std::optional<Summary> summary = std::nullopt) {
  const EntityPtr gpu = share({.kind = EntityKind::Gpu, .id = "gpu"});
  diagnose::Engine engine(TimeBase::Relative);
  for (int row = 1; row <= 10; ++row) {
    Sample sample{Time{span * row}, span};
    Observation& observation = sample.observe(gpu);
    observation.add(Metric::Utilization, 1.0, sample.time);
    observation.add(Metric::Power, 300.0, sample.time);
    if (summary && row == 5) observation.summary = std::make_shared<const Summary>(*summary);
    engine.add(sample);
  }
  return engine.finish().run.coverage();
}

TEST(Coverage, OfALogHasOnlyItsColumns) {
  const Coverage coverage = coverage_of_rows(5s);
  EXPECT_EQ(coverage.evidence, Evidence::Utilization | Evidence::Power);
  EXPECT_TRUE(coverage.is_gpu_only());
  EXPECT_DOUBLE_EQ(coverage.resolution, 5);
  EXPECT_FALSE(coverage.averaged || coverage.scraped);
}

TEST(Coverage, IsAveragedIfAnyReadingIsAMean) {
  const Coverage coverage =
      coverage_of_rows(60s, Summary{.ticks = 3, .utilization_readings = 3, .kind = Summary::Kind::Scrapes});
  EXPECT_TRUE(coverage.averaged && coverage.scraped);
  EXPECT_DOUBLE_EQ(coverage.resolution, 50);
}

TEST(Coverage, OfSeveralGpusHasWhatAnyHas) {
  const auto script = [](sources::SimulatedGpu& gpu, int index, int /*second*/) {
    gpu.counters = index == 0;
    if (index == 0) gpu.command.clear();
  };
  const diagnose::Run run = diagnosis_of({2, 10, script}).run;
  EXPECT_FALSE(run.gpus[0].whole.coverage().has(Evidence::Host));
  EXPECT_FALSE(run.gpus[0].whole.coverage().is_gpu_only());
  EXPECT_FALSE(run.gpus[1].whole.coverage().has(Evidence::Counters));
  EXPECT_TRUE(run.coverage().has(Evidence::Host | Evidence::Counters | Evidence::Processes | Evidence::Clocks));
}

}  // namespace
}  // namespace gpuwhy
