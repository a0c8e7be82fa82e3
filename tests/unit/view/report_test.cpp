#include "support.h"
#include "view/report/charts.h"
#include "view/report/html.h"
#include "view/text/explain_markdown.h"

namespace gpuwhy {
namespace {

constexpr Time kStart{1'772'323'200s};

EntityPtr test_gpu(int index) { return share({.kind = EntityKind::Gpu, .id = sprint("gpu{}", index), .index = index}); }

const view::Series& series_of(const view::History& history, const std::string& id, Metric metric) {
  const auto chart =
      std::ranges::find(view::all_charts(), decltype(view::ChartInfo::quantity)(metric), &view::ChartInfo::quantity);
  return *history.subjects().at(id).lines.at(chart - view::all_charts().begin()).series;
}

TEST(Report, AWeekOfEightGpusIsSmallAndKeepsItsPeak) {
  constexpr Duration kTick = 2min;
  constexpr int kPeakTick = 3000;
  view::History history;
  diagnose::Engine engine(TimeBase::Utc);
  engine.watch([&](const Window& window) { history.add(window); });
  uint32_t noise = 1;
  for (int tick = 1; tick * kTick <= 7 * 24h; ++tick) {
    Sample sample{kStart + tick * kTick, kTick};
    for (int index = 0; index < 8; ++index) {
      Observation& gpu = sample.observe(test_gpu(index));
      for (const view::ChartInfo& chart : view::all_charts()) {
        const auto* metric = std::get_if<Metric>(&chart.quantity);
        if (metric == nullptr || info(*metric).scope != EntityKind::Gpu) continue;
        noise = noise * 1664525 + 1013904223;
        const double steps = chart.unit.name == "ratio" ? 1000 : chart.unit.name == "bytes" ? 140000 : 5000;
        const double value = (0.5 + noise / 0x1p33) * steps * (chart.unit.step > 0 ? chart.unit.step : 1e6);
        const bool is_peak = *metric == Metric::Power && tick == kPeakTick && index == 5;
        gpu.add(*metric, is_peak ? 98765.4 : value, sample.time);
      }
    }
    history.add(sample);
    engine.add(sample);
  }
  engine.end_window();
  history.finish();

  const Stat& cell =
      series_of(history, "gpu5", Metric::Power).cells.at((kPeakTick * kTick - kTick / 2) / history.grid().cell_width());
  EXPECT_EQ(cell.max, 98765.4);
  EXPECT_LT(cell.mean(), cell.max / 2);
  const std::string page =
      view::report_page({engine.finish(), SourceInfo{SourceKind::Recording, "week"}, history}, "0");
  EXPECT_TRUE(contains(page, ",987654,"));
  EXPECT_LT(page.size(), 5'000'000U);
}

TEST(Report, JitterLeavesNoHoleAndAMissingReadingDoes) {
  view::History history;
  Time last = kStart;
  for (int tick = 1; tick <= 100; ++tick) {
    const Time now = kStart + tick * 1s + tick * 7 % 5 * 4ms;
    Sample sample{now, now - std::exchange(last, now)};
    sample.observe(test_gpu(0)).add(Metric::Power, tick > 40 && tick <= 50 ? std::nullopt : std::optional(300.0), now);
    history.add(sample);
  }
  history.finish();
  ASSERT_GE(history.grid().cell_width(), 250ms);
  const auto in_a_second = static_cast<size_t>(1s / history.grid().cell_width());
  const auto& cells = series_of(history, "gpu0", Metric::Power).cells;
  // The cells at the edges of the hole have a few milliseconds of a reading.
  for (size_t i = 0; i < 100 * in_a_second; ++i)
    EXPECT_EQ(cells.at(i).seconds < 0.05, i >= 40 * in_a_second && i < 50 * in_a_second) << i;
  for (size_t i = 41 * in_a_second; i < 49 * in_a_second; ++i) EXPECT_EQ(cells.at(i).count, 0U) << i;
}

TEST(Report, EachUnevenReadingHasAStopWithItsOwnTimeAndValue) {
  view::History history;
  std::vector<double> times;
  Time last = kStart;
  for (int tick = 1; tick <= 60; ++tick) {
    const Time now = last + (tick == 30 ? 700ms : 5003ms);
    Sample sample{now, now - std::exchange(last, now)};
    sample.observe(test_gpu(0)).add(Metric::Power, 100.0 + tick, now);
    history.add(sample);
    times.push_back(to_seconds(now - kStart));
  }
  history.finish();
  const auto stops = history.reading_times().stops();
  ASSERT_EQ(stops.size(), times.size());
  const auto& cells = series_of(history, "gpu0", Metric::Power).cells;
  for (size_t i = 0; i < stops.size(); ++i) {
    EXPECT_EQ(stops[i].first, times[i]);
    EXPECT_EQ(stops[i].last, times[i]);
    for (size_t cell = stops[i].first_cell; cell < stops[i].end_cell; ++cell)
      EXPECT_EQ(cells.at(cell).mean(), 101.0 + static_cast<double>(i));
  }
}

TEST(Report, AProcessThatComesAndGoesKeepsItsLongestAbsence) {
  view::ProcessLog log;
  for (int tick = 1; tick <= 2000; ++tick) {
    Sample sample{kStart + tick * 1s, 1s};
    if (tick % 2 == 0 && (tick <= 100 || tick > 200)) sample.observe(share({.kind = EntityKind::Client, .id = "a"}));
    log.add(sample);
  }
  const std::vector<view::Spell>& spells = log.longest().front()->spells;
  ASSERT_EQ(spells.size(), view::ProcessLog::kMostSpells);
  EXPECT_EQ(spells[0].to, kStart + 100s);
  EXPECT_EQ(spells[1].from, kStart + 201s);
  EXPECT_EQ(spells.back().to, kStart + 2000s);
}

TEST(Report, ACounterIsARateThatCrossesNeitherAGapNorAReset) {
  view::History history;
  const auto add = [&](int second, int span, double total) {
    Sample sample{kStart + second * 1s, span * 1s};
    sample.observe(job_entity()).add(Metric::JobTokens, total, sample.time);
    history.add(sample);
  };
  add(0, 0, 1000);
  add(1, 1, 1100);
  add(60, 0, 900'000);
  add(61, 1, 900'100);
  add(62, 1, 0);
  history.finish();
  const Stat& whole = series_of(history, "job", Metric::JobTokens).whole;
  EXPECT_EQ(whole.min, 100);
  EXPECT_EQ(whole.max, 100);
  EXPECT_EQ(whole.seconds, 2);
}

TEST(Report, ManyBriefProcessesDoNotPushOutALongOne) {
  view::ProcessLog log;
  for (int tick = 1; tick <= 3000; ++tick) {
    Sample sample{kStart + tick * 1s, 1s};
    sample.observe(share({.kind = EntityKind::Client, .id = std::to_string(tick)}));
    if (tick > 1500 && tick <= 1600) sample.observe(share({.kind = EntityKind::Client, .id = "long"}));
    log.add(sample);
  }
  EXPECT_FALSE(log.is_complete());
  EXPECT_EQ(log.longest().size(), view::ProcessLog::kMostShown);
  EXPECT_EQ(log.longest().front()->seconds, 100);
}

TEST(Markdown, OtherPeoplesTextStaysText) {
  EXPECT_EQ(view::markdown_text("![x](http://a) <b> `c` |\n# _d_"), R"(!\[x\](http\://a) \<b> \`c\` \| \# \_d\_)");
  EXPECT_EQ(view::markdown_text("@team #12 www.a &lt;"), R"(@&#8288;team \#&#8288;12 www\.a \&lt;)");
  EXPECT_EQ(view::markdown_text("Raise num_workers: busy > 30%."), "Raise num_workers: busy > 30%.");
}

}  // namespace
}  // namespace gpuwhy
