#include "view/top/process_list.h"
#include "view/top_support.h"

namespace gpuwhy {
namespace {

using enum Key::Kind;

std::string pids(const Viewer& viewer) {
  std::vector<std::string> words;
  for (const view::ProcessLine& line : view::process_lines(viewer.board, viewer.state))
    words.push_back(line.branch + std::to_string(*line.process->entity->pid));
  return join(words, " ");
}

TEST(TopControls, SortFilterAndTree) {
  Viewer viewer(shared_node(4, 3), 140, 40);
  EXPECT_EQ(pids(viewer), "18211 18311 18411 18511");
  viewer.click("GPU MEM");
  EXPECT_EQ(pids(viewer), "18211 18411 18511 18311");
  viewer.click("GPU MEM");
  EXPECT_EQ(pids(viewer), "18311 18511 18411 18211");
  viewer.type("/PYTHON 4712é");
  viewer.press({Backspace});
  viewer.press({Enter});
  EXPECT_EQ(pids(viewer), "18311");
  viewer.type("t");
  EXPECT_EQ(pids(viewer), "18311 ├─ 18312 └─ 18313");
  viewer.press({Escape});
  EXPECT_TRUE(contains(pids(viewer), "18511"));
}

TEST(TopControls, AFilterForGpu1LeavesOutGpu10) {
  Viewer viewer(shared_node(12));
  viewer.type("/gpu1");
  EXPECT_EQ(pids(viewer), "18311");
}

TEST(TopControls, TheCursorStaysOnItsProcessWhenRowsMove) {
  Viewer viewer(shared_node(4, 3), 140, 40);
  viewer.click("18311");
  viewer.type("ssr");
  viewer.press({Enter});
  EXPECT_TRUE(mentions({viewer.text()}, "Process 18311"));
  EXPECT_TRUE(mentions({viewer.text()}, "python finetune.py --data images/ --workers 2"));
}

TEST(TopControls, EveryProcessCanBeReachedOnAFullScreen) {
  Viewer viewer(shared_node(16));
  viewer.press({Tab});
  for (const view::ProcessLine& line : view::process_lines(viewer.board, viewer.state)) {
    EXPECT_TRUE(mentions({viewer.text()}, std::to_string(*line.process->entity->pid)));
    viewer.press({Down});
  }
}

TEST(TopControls, ASignalNeedsAYes) {
  Viewer viewer(shared_node(1, 4));
  viewer.press({Tab});
  EXPECT_EQ(viewer.type("k").kind, view::Request::Kind::None);
  EXPECT_TRUE(mentions({viewer.text()}, "user2 · slurm 4712"));
  EXPECT_EQ(viewer.press({Enter}).kind, view::Request::Kind::None);
  EXPECT_EQ(viewer.type("y").kind, view::Request::Kind::None);
  viewer.type("k");
  viewer.press({Up});
  const view::Request request = viewer.type("y");
  ASSERT_EQ(request.kind, view::Request::Kind::Signal);
  EXPECT_EQ(request.signal.process->pid, 18211);
  EXPECT_STREQ(view::kSignalChoices[request.signal.choice].first, "KILL");
  viewer.board.can_signal = false;
  EXPECT_EQ(viewer.type("ky").kind, view::Request::Kind::None);
}

struct Replay : testing::Test {
  void SetUp() override {
    sources::Simulation simulation = shared_node(1, 4);
    simulation.seconds = 400;
    diagnose::CurrentFindings current(TimeBase::Utc);
    for (Sample& sample : drain(*sources::simulate("test", simulation))) {
      current.add(sample);
      ASSERT_TRUE(buffer.append(std::move(sample)));
      buffer.set_verdicts({view::Verdicts::Basis::Current, current.shown()});
    }
    player.advance(0s, board, false);
  }

  double after(view::Request::Kind kind, double amount, Duration elapsed = 0s) {
    message = player.handle({kind, amount}, board);
    player.advance(elapsed, board, false);
    return to_seconds(*board.time - buffer.time_at(0));
  }

  app::ReplayBuffer buffer;
  app::Player player{buffer, false};
  view::Board board;
  std::string message;
};

TEST_F(Replay, PlaysPausesStepsAndSeeks) {
  using enum view::Request::Kind;
  EXPECT_EQ(after(None, 0, 3s), 3);
  EXPECT_EQ(after(Speed, 2, 3s), 9);
  EXPECT_EQ(after(Pause, 0, 3s), 9);
  EXPECT_EQ(after(Step, -1), 8);
  EXPECT_EQ(after(Skip, 0.05), 28);
  EXPECT_EQ(after(SeekTo, 0.5), 200);
  EXPECT_EQ(after(Pause, 0, 1h), 400);
  EXPECT_TRUE(board.paused);
  EXPECT_EQ(after(Pause, 0, 1s), 2);
}

TEST_F(Replay, JumpsToWhereAFindingAppears) {
  using enum view::Request::Kind;
  const double found = after(Jump, 1);
  EXPECT_EQ(verdict({.findings = board.verdicts.findings}), "input-starved/loader-cpu");
  EXPECT_EQ(after(Jump, 1), found);
  EXPECT_EQ(message, "No finding appears after this.");
  after(Step, -1);
  EXPECT_TRUE(board.verdicts.findings.empty());
}

TEST_F(Replay, AMomentLooksTheSameHoweverItWasReached) {
  using enum view::Request::Kind;
  for (int tick = 0; tick < 300; ++tick) after(Step, 1);
  const std::string played = view::draw_top({200, 60, true}, board, {}).grid.text();
  after(SeekTo, 1);
  ASSERT_EQ(after(SeekTo, 0.75), 300);
  EXPECT_EQ(view::draw_top({200, 60, true}, board, {}).grid.text(), played);
}

}  // namespace
}  // namespace gpuwhy
