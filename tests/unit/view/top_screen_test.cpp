#include "os/environment.h"
#include "os/file.h"
#include "os/output_file.h"
#include "server_support.h"
#include "view/top_support.h"

namespace gpuwhy {
namespace {

using enum Key::Kind;

// GPUWHY_UPDATE_GOLDEN=1 rewrites them.
void expect_golden(const std::string& name, const std::string& screen) {
  const std::string path = sprint("{}/golden/top/{}.txt", os::environment_variable("GPUWHY_TESTS_DIR"), name);
  if (!os::environment_variable("GPUWHY_UPDATE_GOLDEN").empty()) os::create_output(path, true).value()->write(screen);
  EXPECT_EQ(os::read_file(path).value_or("there is no " + path), screen) << screen;
}

// However it is wrapped.
bool shows_whole(const std::string& screen, const std::string& text) {
  const auto packed = [](const std::string& any) { return replaced(replaced(any, " ", ""), "\n", ""); };
  return contains(packed(screen), packed(text));
}

TEST(TopScreen, Golden) {
  for (const int gpus : {1, 8, 16}) {
    Viewer viewer(shared_node(gpus, gpus == 1 ? 4 : 0));
    for (const auto& [width, height] : {std::pair{80, 24}, {200, 60}}) {
      viewer.width = width;
      viewer.height = height;
      expect_golden(sprint("{}-gpus-{}x{}", gpus, width, height), viewer.text());
    }
  }
}

TEST(TopScreen, ANoteIsWholeOrSaysWhereTheRestIs) {
  Viewer viewer(shared_node(1));
  for (const int words : {50, 400}) {
    viewer.state.message = join(std::vector<std::string>(words, "column"), " ") + " end.";
    viewer.board.notes = {viewer.state.message};
    EXPECT_TRUE(contains(viewer.text(), words == 50 ? " end." : "Press ? for the whole note")) << viewer.text();
  }
}

TEST(TopScreen, AGpuIsNotIdleOnceItsWorkShows) {
  const Viewer viewer({1, 12, [](sources::SimulatedGpu& gpu, int, int second) {
                         if (second < 10) gpu = {.busy = 0, .memory_gib = 0};
                       }});
  EXPECT_FALSE(contains(viewer.text(), "no work")) << viewer.text();
}

TEST(TopScreen, GoldenWithServers) {
  const auto first_is_full = [](sources::SimulatedServer& server, int index, int second) {
    if (index == 0) run_out_of_cache(server, index, second);
  };
  for (const bool is_scraped : {false, true}) {
    SampleList source = Serving{.gpus = 2, .script = first_is_full, .is_scraped = is_scraped}.source();
    Viewer viewer(source);
    viewer.board.prices.every_gpu = 3;
    for (const auto& [width, height] : {std::pair{80, 24}, {160, 40}}) {
      viewer.width = width;
      viewer.height = height;
      if (is_scraped && width > 80) continue;
      expect_golden(sprint("2-{}-{}x{}", is_scraped ? "scrapes" : "servers", width, height), viewer.text());
    }
  }
}

TEST(TopScreen, ManyServersLeaveRoomForEveryGpuAndTheFindings) {
  const auto last_is_full = [](sources::SimulatedServer& server, int index, int second) {
    if (index == 7) run_out_of_cache(server, index, second);
  };
  SampleList source = Serving{.gpus = 8, .script = last_is_full}.source();
  const std::string text = Viewer(source).text();
  for (const char* part : {"\n0 ", "\n7 ", " more) ", "\nvLLM on 127.0.0.1:8007 ", "KV cache is too small"})
    EXPECT_TRUE(mentions({text}, part));
}

TEST(TopScreen, ServersWithNoGpuTakeAnyKeyAtAnySize) {
  SampleList source = Serving{.gpus = 3, .script = run_out_of_cache, .is_scraped = true}.source();
  Viewer viewer(source);
  viewer.click("vLLM on 127.0.0.1:8001");
  EXPECT_FALSE(viewer.state.cursor);
  for (const char key : std::string_view("gcstk?q")) {
    viewer.type({&key, 1});
    for (const int size : {1, 3, 9, 45}) {
      const std::string text = view::draw_top({size, size, true}, viewer.board, viewer.state).grid.text();
      for (const std::string_view line : split(text, '\n')) ASSERT_LE(columns_of(line), size);
    }
  }
  for (const Key& key : {Key{Down}, {Down}, {Enter}}) viewer.press(key);
  EXPECT_TRUE(mentions({viewer.text()}, "vLLM on 127.0.0.1:8001: The KV cache"));
}

TEST(TopScreen, EveryGpuAndTheWorstFindingShowFrom80x24Up) {
  const Viewer all(shared_node(16, 4));
  for (size_t gpus = 1; gpus <= 16; ++gpus) {
    Viewer viewer = all;
    viewer.board.gpus.resize(gpus);
    viewer.board.playback.emplace();  // its timeline takes a row
    viewer.state.shows_idle = true;
    for (const auto& [width, height] : {std::pair{80, 24}, {80, 50}, {120, 30}, {170, 45}}) {
      viewer.width = width;
      viewer.height = height;
      const std::string text = viewer.text();
      const Wording worst = view::wording_of(viewer.board.verdicts.findings.front());
      EXPECT_TRUE(shows_whole(text, worst.summary) && shows_whole(text, worst.advice.front())) << text;
      for (size_t i = 0; i < gpus; ++i)
        EXPECT_TRUE(contains(text, sprint("\n{} ", i)) || contains(text, sprint("GPU {} ", i))) << text;
    }
  }
}

TEST(TopScreen, AllTheAdviceOfEveryDemosWorstFindingShowsAt80x24) {
  constexpr int kLongestDemo = 180;  // seconds; the longer ones would take most of the time
  for (const sources::DemoScenario& demo : sources::demo_scenarios()) {
    if (demo.seconds > kLongestDemo) continue;
    const auto source = sources::open_demo(demo.name).value();
    Viewer viewer(*source);
    viewer.board.playback.emplace();
    if (viewer.board.verdicts.findings.empty()) continue;
    const std::string text = viewer.text();
    const Wording worst = view::wording_of(viewer.board.verdicts.findings.front());
    EXPECT_TRUE(shows_whole(text, worst.summary)) << demo.name << '\n' << text;
    for (const std::string& advice : worst.advice) EXPECT_TRUE(shows_whole(text, advice)) << demo.name << '\n' << text;
  }
}

// GPU 0 works. GPU 1 stops at `second_stops_at`, and the rest never work.
sources::Simulation mostly_idle(int second_stops_at) {
  const auto shared = shared_node(8).script;
  return {8, 50, [=](sources::SimulatedGpu& gpu, int index, int second) {
            shared(gpu, index == 0 ? 5 : index == 1 && second < second_stops_at ? 0 : 7, second);
          }};
}

TEST(TopScreen, IdleGpusShareALineUntilTheyAreAskedFor) {
  Viewer viewer(mostly_idle(0));
  for (const char* part : {"GPUs 1-7 are idle", "GPU 0  H100", "Utilization, 0 to 100%"})
    EXPECT_TRUE(mentions({viewer.text()}, part));
  viewer.click("GPUs 1-7");
  EXPECT_TRUE(mentions({viewer.text()}, "\n7   idle"));
  viewer.type("i");
  EXPECT_TRUE(mentions({viewer.text()}, "GPUs 1-7 are idle"));
}

TEST(TopScreen, AnIdleGpuIsNotFoldedIfItWorkedLatelyOrHasAFault) {
  Viewer viewer(mostly_idle(40));
  viewer.board.verdicts.findings = {
      {.id = FindingId::GpuFault, .gpus = {viewer.board.gpus[7].gpu}, .stored_wording = Wording{"A fault."}}};
  for (const char* part : {"GPUs 2-6 are idle", "\n1   idle", "\n7   idle"})
    EXPECT_TRUE(mentions({viewer.text()}, part));
}

TEST(TopScreen, AlikeFindingsShareARowAndTheirPageHasEach) {
  Viewer viewer(shared_node(4));
  const auto found = [&](size_t gpu, const char* summary, const char* advice) {
    return Finding{.id = FindingId::Underused,
                   .gpus = {viewer.board.gpus[gpu].gpu},
                   .stored_wording = Wording{summary, {}, {advice}}};
  };
  viewer.board.verdicts.findings = {found(2, "Idle for 3 min.", "Mend one."), found(1, "Something else.", "Look."),
                                    found(0, "Idle for 90 s.", "Mend another."), found(3, "Something else.", "Look.")};
  for (const char* part : {"GPU 2 (also GPU 0): Idle for 3 min.", "GPUs 1, 3: Something else."})
    EXPECT_TRUE(mentions({viewer.text()}, part));
  EXPECT_FALSE(contains(viewer.text(), "90 s."));
  viewer.click("GPU 2 (also");
  viewer.press({Enter});
  for (const char* part : {"GPU 2: Idle for 3 min.", "GPU 0: Idle for 90 s.", "Mend another."})
    EXPECT_TRUE(mentions({viewer.text()}, part));
}

TEST(TopScreen, EveryPageKeepsWithinAnySize) {
  Viewer viewer(shared_node(5, 2));
  viewer.board.playback.emplace();
  const auto try_sizes = [&] {
    for (const int width : {1, 9, 45, 79, 161}) {
      for (const int height : {1, 2, 3, 7, 19, 70}) {
        const std::string text = view::draw_top({width, height, true}, viewer.board, viewer.state).grid.text();
        for (const std::string_view line : split(text, '\n')) ASSERT_LE(columns_of(line), width);
      }
    }
  };
  for (const Key& key : {Key{Tab},
                         {Enter},
                         {.character = 'k'},
                         {Escape},
                         {Escape},
                         {Tab},
                         {Enter},
                         {Escape},
                         {Tab},
                         {Enter},
                         {.character = '?'}}) {
    viewer.press(key);
    try_sizes();
  }
}

sources::Simulation running(const std::string& command) {
  return {2, 3, [=](sources::SimulatedGpu& gpu, int index, int) {
            gpu.command = command;
            gpu.user = index == 0 ? "山田" : "abcd";
          }};
}

TEST(TopScreen, WideCharactersKeepTheColumnsInLine) {
  const std::string text =
      Viewer(running("python 訓練訓練訓練訓練訓練訓練訓練訓練訓練訓練訓練訓練訓練訓練é.py")).text();
  std::vector<int> starts;
  for (const std::string_view line : split(text, '\n')) {
    EXPECT_LE(columns_of(line), 80);
    if (contains(line, "python")) starts.push_back(columns_of(line.substr(0, line.find("python"))));
  }
  ASSERT_EQ(starts.size(), 2U);
  EXPECT_EQ(starts[0], starts[1]);
  EXPECT_EQ(columns_of("山田"), 4);
}

TEST(TopScreen, OtherPeoplesTextCannotSteerTheTerminal) {
  Viewer viewer(running("x \x1b]0;title\a \x1b[2J \xC2\x9B \xFF"));
  viewer.press({Tab});
  viewer.press({Enter});
  EXPECT_TRUE(contains(viewer.text(), "]0;title"));
  EXPECT_FALSE(contains_any(viewer.text(), {"\x1b", "\a", "\xC2\x9B", "\xFF"}));
}

TEST(TopScreen, WithoutUtf8AllIsAscii) {
  Viewer viewer(running("python 訓練.py"));
  viewer.unicode = false;
  const std::string text = viewer.text();
  EXPECT_TRUE(contains(text, "python ????.py") && contains(text, "####"));
  EXPECT_TRUE(std::ranges::all_of(text, [](char byte) { return byte > 0 && byte < 127; }));
}

TEST(TopScreen, ALostGpuShowsNoZeros) {
  Viewer viewer({2, 20, [](sources::SimulatedGpu& gpu, int index, int second) {
                   if (index == 1 && second > 10) gpu.health = Health::Lost;
                 }});
  viewer.type("c");
  const std::string text = viewer.text();
  const std::string row(split(std::string_view(text).substr(text.find("\n1 ") + 1), '\n').front());
  EXPECT_TRUE(contains(row, "lost") && !contains(row, "0")) << row;
}

}  // namespace
}  // namespace gpuwhy
