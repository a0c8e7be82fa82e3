#include <sys/stat.h>
#include <unistd.h>

#include "app/report_file.h"
#include "model/shift.h"
#include "os/user.h"
#include "view/report/flames_json.h"
#include "view/stacks/folded.h"
#include "view/top/process_list.h"
#include "view/top/stack_lines.h"
#include "view/top_support.h"

namespace gpuwhy {
namespace {

using enum Key::Kind;
using sources::Code;
using sources::SimulatedGpu;

FramePtr users_frame(const std::string& function, int line, const std::string& source = "") {
  return make_frame(function, "/home/ann/train.py", line, source);
}

// The user's two frames, 30 of a trainer, the user's step, and 60 of a library.
StackPtr deep_stack(int variant = 0) {
  const std::string packages = "/opt/conda/envs/a-long-name-of-an-environment/lib/python3.12/site-packages/";
  std::vector<FramePtr> frames{users_frame("<module>", 90), users_frame("main", 80, "trainer.fit(model)")};
  for (int i = 1; i <= 30; ++i) frames.push_back(make_frame("run", packages + "lightning/loops/loop.py", i));
  frames.push_back(users_frame("step", 24, "y = net(x)"));
  for (int i = 1; i <= 60; ++i)
    frames.push_back(make_frame("wrap", packages + "torch/a/very/deep/folder/of/things/hooks.py", variant * 100 + i));
  return make_stack(std::move(frames));
}

Profile::Entry spent(StackPtr stack, double seconds, double idle, ThreadRole role = ThreadRole::Main) {
  return {std::move(stack), role, ThreadState::Python, seconds, idle};
}

EntityPtr python_process(int pid, const std::string& job = "", std::optional<int> rank = {}) {
  return share({.kind = EntityKind::Process,
                .id = sprint("p{}", pid),
                .pid = pid,
                .user = "ann",
                .command = "python train.py",
                .job = JobKey::parse(job),
                .rank = rank});
}

GpuWindow gpu_with(int index, const EntityPtr& process, std::vector<Profile::Entry> entries, bool worked = true) {
  return {.gpu = share({.kind = EntityKind::Gpu, .id = sprint("gpu{}", index), .index = index}),
          .profile = Profile(std::move(entries), {StackAccess::Read}),
          .work_pattern = {.worked = worked},
          .processes = {{process, process}}};
}

std::string folded(const view::ProfileLog& log, view::FoldedTime which = view::FoldedTime::GpuIdle) {
  return view::folded_stacks(log, which, {}).value();
}

TEST(FoldedStacks, AreSortedAddedUpAndHarmless) {
  const StackPtr odd = make_stack({users_frame("main", 9), users_frame("a;b\nc 7", 3)});
  const StackPtr plain = make_stack({users_frame("main", 8)});
  Profile::Entry native = spent(plain, 1, 0.25);
  native.state = ThreadState::Native;
  Profile::Entry collecting = spent(plain, 0.1, 0.1);
  collecting.state = ThreadState::Collecting;
  view::ProfileLog log;
  log.add(Window{{gpu_with(0, python_process(7),
                           {spent(odd, 2, 0), spent(plain, 1, 0.5), native, collecting, spent(make_stack({}), 0.3, 0.2),
                            spent(plain, 0.4, 0.4, ThreadRole::GilHolder)})}});
  EXPECT_EQ(folded(log),
            "main (train.py:8) 750\nmain (train.py:8);garbage collection 100\nother threads;main (train.py:8) 400\n"
            "running Python 200\n");
  EXPECT_TRUE(contains(folded(log, view::FoldedTime::All), "\nmain (train.py:9);a,b c 7 (train.py:3) 2000\n"));
}

TEST(FoldedStacks, AProcessOnSeveralGpusCountsOnceAndNotWhereItOnlyHoldsAContext) {
  const EntityPtr process = python_process(7);
  const StackPtr stack = make_stack({users_frame("main", 8)});
  view::ProfileLog log;
  log.add(Window{{gpu_with(0, process, {spent(stack, 2, 2)}, false), gpu_with(1, process, {spent(stack, 2, 1)}),
                  gpu_with(2, process, {spent(stack, 2, 0.5)})}});
  EXPECT_EQ(folded(log), "main (train.py:8) 750\n");
  EXPECT_EQ(folded(log, view::FoldedTime::All), "main (train.py:8) 2000\n");
}

TEST(FoldedStacks, ThousandsOfStacksStayWhole) {
  view::ProfileLog log(view::ProfileLog::Keep::Everything);
  for (int window = 0; window < 20; ++window) {
    std::vector<Profile::Entry> entries;
    for (int i = 1; i <= 200; ++i)
      entries.push_back(spent(make_stack({users_frame("f", window % 10 * 200 + i)}), 0.01, 0.01));
    log.add(Window{{gpu_with(0, python_process(7), std::move(entries))}});
  }
  const std::string text = folded(log);
  const auto lines = split(trim(text), '\n');
  EXPECT_EQ(lines.size(), 2000U);
  EXPECT_TRUE(std::ranges::all_of(lines, [](std::string_view line) { return line.ends_with(") 20"); }));
}

TEST(FoldedStacks, AreTheSameFromSamplesThatWereMovedInTime) {
  const auto moved_by = [](Duration by) {
    view::ProfileLog log;
    diagnose::Windower windower;
    for (Sample& sample : drain(*sources::simulate("test", shared_node(1)))) {
      shift(sample, by);
      windower.add(sample, [&](const Window& window) { log.add(window); });
    }
    return view::folded_stacks(log, view::FoldedTime::All, {}).value_or("none");
  };
  EXPECT_TRUE(contains(moved_by(0s), "main (train.py:65)"));
  EXPECT_EQ(moved_by(1h), moved_by(0s));
}

TEST(FoldedStacks, ARefusalSaysHowToGetThem) {
  GpuWindow gpu = gpu_with(0, python_process(7), {});
  gpu.profile = Profile({}, {StackAccess::OtherUser});
  view::ProfileLog log;
  log.add(Window{{gpu}});
  EXPECT_TRUE(contains(view::folded_stacks(log, {}, {}).error().message, "sudo gpuwhy explain --pid 7"));
  EXPECT_FALSE(log.has_stacks_of_others("bob"));
}

TEST(FlameGraph, RanksAreTogetherAndAGpusNextJobIsApart) {
  const StackPtr stack = make_stack({users_frame("main", 8)});
  view::ProfileLog log;
  log.add(Window{{gpu_with(0, python_process(7, "a", 0), {spent(stack, 2, 1)}),
                  gpu_with(1, python_process(8, "a", 1), {spent(stack, 2, 0.5)})}});
  log.add(Window{{gpu_with(0, python_process(9, "b"), {spent(stack, 2, 2)}),
                  gpu_with(1, python_process(10, "never idle"), {spent(stack, 2, 0)})}});
  const std::string json = view::flames_json(log).compact();
  EXPECT_TRUE(json.starts_with(R"-({"graphs":[{"title":"GPU 0 · python train.py (pid 9)")-")) << json;
  EXPECT_TRUE(contains(json, "Idle for 1.5 s of the 4 s sampled (38%), added up over 2 processes.")) << json;
  EXPECT_FALSE(contains(json, "pid 10"));
  EXPECT_TRUE(contains(folded(log), "\nrank 1: python train.py (pid 8);main (train.py:8) 500\n"));
}

TEST(FlameGraph, DeepAndManyStacksAreBoundedAndLoseNoTime) {
  std::vector<Profile::Entry> entries;
  entries.reserve(200);
  for (int i = 0; i < 200; ++i) entries.push_back(spent(deep_stack(i), 1, 1));
  view::ProfileLog log;
  log.add(Window{{gpu_with(0, python_process(7), entries)}});
  const std::string json = view::flames_json(log).compact();
  EXPECT_LT(json.size(), 600'000U);
  double seconds = 0;
  constexpr std::string_view kKey = R"("seconds":)";
  for (size_t at = json.find(kKey); at != std::string::npos; at = json.find(kKey, at + 1)) {
    std::string_view rest = std::string_view(json).substr(at + kKey.size());
    seconds += take_number(rest).value();
  }
  EXPECT_EQ(seconds, 200);
}

TEST(FlameGraph, EndedProcessesAreBoundedAndTheMostIdleStays) {
  const StackPtr stack = make_stack({users_frame("main", 8)});
  view::ProfileLog log;
  for (int pid = 1; pid <= 500; ++pid) {
    GpuWindow gpu = gpu_with(0, python_process(pid), {spent(stack, 2, pid == 3 ? 2 : 1)});
    gpu.end = Time{pid * 2s};
    log.add(Window{{gpu}});
  }
  EXPECT_LT(log.processes().size(), 130U);
  const std::string json = view::flames_json(log).compact();
  EXPECT_TRUE(contains(json, "(pid 3)") && contains(json, R"("complete":false)"));
}

TEST(FlameGraph, AnotherUsersStacksMakeAReportPrivateWithNoCommandLine) {
  const std::string path = testing::TempDir() + sprint("stacks-{}.html", getpid());
  const mode_t old_mask = umask(022);
  for (const std::string& user : {os::own_user_name(), std::string("someone-else")}) {
    view::History history;
    const EntityPtr process = share({.kind = EntityKind::Process, .id = "p", .user = user});
    history.add(Window{{gpu_with(0, process, {spent(deep_stack(), 1, 1)})}});
    ASSERT_TRUE(app::write_report_file(path, true, "page", {{diagnose::Diagnosis{}, SourceInfo{}, history}}));
    struct stat status{};
    stat(path.c_str(), &status);
    EXPECT_EQ(status.st_mode & 0777, user == "someone-else" ? 0600U : 0644U);
    std::remove(path.c_str());
  }
  umask(old_mask);
}

TEST(TopStacks, ADeepStackKeepsItsInnermostAndOwnFrames) {
  std::vector<std::string> lines;
  for (const auto& [text, style] : view::stack_lines(*deep_stack(), 60, 8))
    lines.push_back(sprint("{}{}", style.bold ? "*" : " ", trim(text)));
  EXPECT_EQ(join(lines, "\n"), R"(*train.py:90                 <module>
*train.py:80                 main  trainer.fit(model)
 … 30 frames
*train.py:24                 step  y = net(x)
 … 57 frames
 …der/of/things/hooks.py:58  wrap
 …der/of/things/hooks.py:59  wrap
 …der/of/things/hooks.py:60  wrap)");
  for (int rows = 5; rows < 100; ++rows)
    EXPECT_EQ(std::ssize(view::stack_lines(*deep_stack(), 60, rows)), std::min(rows, 93));
}

TEST(TopStacks, TheLineHoldsStillNearATieAndGoesWhenSamplingStops) {
  const std::array lines{make_stack({users_frame("a", 1)}), make_stack({users_frame("b", 2)})};
  view::RecentStacks recent;
  Time now;
  std::weak_ptr<const Stacks> newest;
  const auto after = [&](int seconds, int first, int second) {
    for (; seconds > 0; --seconds) {
      recent.move_on_to(now += 1s);
      if (first + second == 0) continue;
      const auto stacks = std::make_shared<Stacks>(StackAccess::Read);
      for (int i = 0; i < first + second; ++i)
        stacks->samples.push_back({.span = 10ms, .stack = lines[i < first ? 0 : 1]});
      recent.add(now, stacks);
      newest = stacks;
    }
    return view::line_cell(recent.refresh(), 20);
  };
  EXPECT_EQ(after(5, 53, 47), "train.py:1");
  EXPECT_EQ(after(5, 46, 54), "train.py:1");
  EXPECT_EQ(after(5, 30, 70), "train.py:2");
  EXPECT_EQ(after(5, 0, 0), "");
  EXPECT_TRUE(newest.expired());
}

Viewer viewer_of(const sources::SimulatedPython& python) {
  return Viewer({1, 6,
                 [=](SimulatedGpu& gpu, int, int) {
                   gpu.busy = 0.2;
                   gpu.python = python;
                 }},
                120, 40);
}

std::string process_page(Viewer viewer) {
  viewer.press({Tab});
  viewer.press({Enter});
  return viewer.text();
}

TEST(TopStacks, TheTableAndThePageTellWhatAProcessDoes) {
  const Viewer starved = viewer_of({.in_gaps = Code::WaitForWorkers, .in_workers = Code::Decode});
  EXPECT_TRUE(mentions({starved.text()}, "data       train.py:58"));
  const std::string page = process_page(starved);
  EXPECT_TRUE(mentions({page}, "Doing       loading data 80% · waiting for the GPU"));
  EXPECT_TRUE(mentions({page}, "Workers     100%  dataset.py:31  decode  return Image.open(data).resize(SIZE)"));
  EXPECT_TRUE(mentions({page}, "main      for images, labels in loader:"));
  EXPECT_TRUE(mentions({page}, "torch/utils/data/dataloader.py:1310  _try_get_data"));
  EXPECT_TRUE(mentions({process_page(viewer_of({Code::Uploader}))}, "80% of the time in uploads.py:41, in another"));
  EXPECT_TRUE(mentions({viewer_of({Code::Unreadable}).text()}, "3 h python    "));
  EXPECT_FALSE(contains(viewer_of({}).text(), "DOING"));
  EXPECT_TRUE(mentions({process_page(viewer_of({.in_gaps = Code::Gc, .access = StackAccess::Yama}))}, "gpuwhy run --"));
}

TEST(TopStacks, TheChosenProcessIsTheOneToSample) {
  Viewer viewer = viewer_of({});
  EXPECT_EQ(view::chosen_pid(viewer.board, viewer.state), 0);
  for (const Key::Kind key : {Tab, Enter, Escape}) {
    viewer.press({key});
    EXPECT_EQ(view::chosen_pid(viewer.board, viewer.state), 18211);
  }
  viewer.press({Escape});
  EXPECT_EQ(view::chosen_pid(viewer.board, viewer.state), 0);
}

TEST(TopStacks, AFindingShowsItsLinesWhereThereIsRoom) {
  Viewer viewer(shared_node(1, 4), 100, 50);
  viewer.board.verdicts.findings.at(0).where = {
      {users_frame("log_metrics", 24, "wandb.log(x)"), Activity::Logging, ThreadRole::Main, 0.49},
      {users_frame("decode", 131), Activity::Data, ThreadRole::Worker, 0.1, 2},
      {nullptr, Activity::OwnCode, ThreadRole::Main, 0.03}};
  EXPECT_TRUE(mentions({viewer.text()}, R"(
  Where:  49%  train.py:24   log_metrics  wandb.log(x)
          10%  train.py:131  decode  (rank 2, loader workers)
           3%  running Python
    Try: )"));
  for (viewer.height = 20; viewer.height < 50; ++viewer.height)
    EXPECT_TRUE(contains(viewer.text(), "Try: ") || !contains(viewer.text(), "Where: ")) << viewer.text();
  viewer.click("Starved");
  viewer.press({Enter});
  EXPECT_TRUE(mentions({viewer.text()}, "\nWhere     49%  train.py:24   log_metrics  wandb.log(x)\n"));
}

}  // namespace
}  // namespace gpuwhy
