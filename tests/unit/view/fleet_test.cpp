#include "ingest/prometheus/prometheus_reply.h"
#include "sources/merge/merged_source.h"
#include "view/text/explain_text.h"
#include "view/top/process_list.h"
#include "view/top_support.h"

namespace gpuwhy {
namespace {

// Every simulated machine has the same UUIDs.
class WithoutUuids final : public Source {
 public:
  explicit WithoutUuids(std::unique_ptr<Source> source) : source_(std::move(source)) {}

  SourceInfo info() const override { return source_->info(); }

  Result<std::optional<Sample>> next() override {
    auto sample = source_->next();
    if (!sample || !*sample) return sample;
    for (Observation& observation : (*sample)->observations) {
      Entity entity = *observation.entity;
      entity.uuid.clear();
      observation.entity = share(std::move(entity));
    }
    return sample;
  }

 private:
  std::unique_ptr<Source> source_;
};

// Machines of 8 GPUs that run one Slurm job. Its rank on node2's GPU 5 stops, and the rest spin.
std::unique_ptr<Source> hung_fleet(int machines) {
  const auto hang = std::ranges::find(sources::demo_scenarios(), "hang", &sources::DemoScenario::name)->script;
  std::vector<sources::MergePart> parts;
  parts.reserve(machines);
  for (int node = 0; node < machines; ++node) {
    const auto script = [=](sources::SimulatedGpu& gpu, int index, int second) {
      hang(gpu, node == 2 && index == 5 ? 3 : 0, second);
      gpu.belongs_to = {.slurm_job = "4711", .slurm_step = "0"};
    };
    parts.push_back(
        {std::make_unique<WithoutUuids>(sources::simulate("test", {8, 100, script})), sprint("node{}", node), true});
  }
  return sources::merge(std::move(parts)).value();
}

TEST(Fleet, IsToldByJobAndCauseAndNamesTheNode) {
  const auto source = hung_fleet(3);
  const diagnose::Diagnosis diagnosis = diagnosis_of(*source);
  ASSERT_EQ(verdict(diagnosis), "hang");
  EXPECT_EQ(diagnosis.findings[0].gpus.size(), 24);
  const std::string text = view::explain_text(diagnosis, source->info(), {});
  const auto lines = split(text, '\n');
  EXPECT_TRUE(contains(lines[3], "slurm 4711") && lines[3].ends_with("waits for GPU node2:5")) << text;
  EXPECT_LT(lines.size(), 24);
  const std::string narrow = view::explain_text(diagnosis, source->info(), {.width = 56});
  for (const std::string_view line : split(narrow, '\n')) EXPECT_LE(columns_of(line), 56) << narrow;
  EXPECT_TRUE(contains(narrow.substr(0, narrow.find("Why")), "node2:5")) << narrow;
}

TEST(Fleet, TopShowsAGridToGoInto) {
  Viewer viewer(*hung_fleet(3));
  EXPECT_TRUE(mentions({viewer.text()}, "node0 !!!!!!!!  node1 !!!!!!!!  node2 !!!!!o!!"));
  viewer.click("node2 !");
  viewer.press({Key::Kind::Enter});
  EXPECT_TRUE(mentions({viewer.text()}, "node2:5 held"));
  EXPECT_EQ(view::process_lines(viewer.board, viewer.state).size(), 8);
  viewer.press({Key::Kind::Escape});
  EXPECT_TRUE(mentions({viewer.text()}, "3 machines"));
}

TEST(Fleet, TopShowsOnlyWhatBearsOnTheMachineGoneInto) {
  Viewer viewer(*hung_fleet(3), 100, 40);
  const auto gpu_of = [&](size_t node) { return viewer.board.gpus[8 * node].gpu; };
  viewer.board.verdicts.findings = {
      {.id = FindingId::Hang, .gpus = {gpu_of(0)}, .stored_wording = Wording{"Elsewhere."}},
      {.id = FindingId::Straggler,
       .gpus = {gpu_of(1)},
       .waiting_gpus = {gpu_of(2)},
       .stored_wording = Wording{"Waited for."}},
      {.id = FindingId::Underused, .gpus = {gpu_of(2)}, .stored_wording = Wording{"Its own.", {"The reason."}}},
      {.id = FindingId::GpuLost, .stored_wording = Wording{"Of no GPU."}}};
  std::erase_if(viewer.board.processes,
                [](const view::BoardProcess& process) { return process.entity->host == "node2"; });
  EXPECT_TRUE(contains(viewer.text(), "Elsewhere."));
  viewer.state.machine = "node2";
  const std::string text = viewer.text();
  for (const char* words : {"Waited for.", "Its own.", "Of no GPU."}) EXPECT_TRUE(contains(text, words)) << text;
  EXPECT_FALSE(contains_any(text, {"Elsewhere.", "matches the filter"})) << text;
  viewer.click("Its own.");
  viewer.press({Key::Kind::Enter});
  EXPECT_TRUE(contains(viewer.text(), "The reason."));
}

TEST(Fleet, TopsTreeKeepsEachMachinesPidsApart) {
  const auto process = [](const char* host, int pid, std::vector<int> ancestors) {
    return view::BoardProcess{
        share({.kind = EntityKind::Process, .host = host, .pid = pid, .ancestors = std::move(ancestors)})};
  };
  view::Board board;
  board.processes = {process("a", 10, {}), process("b", 10, {}), process("b", 11, {10})};
  const auto lines = view::process_lines(board, {.tree = true});
  ASSERT_EQ(lines.size(), 3);
  EXPECT_EQ(lines[2].process, &board.processes[2]);
  EXPECT_FALSE(lines[2].branch.empty());
}

TEST(PrometheusReply, ReadsTheSameHoweverItIsCutUp) {
  const std::string reply = R"({"data": {"result": [{"metric": {"pod": "a}\"]\\"}, "values": [[1.5, "2"], [3, "NaN"]]},
                                                    {"metric": {}, "value": [4, "5e3"]}]}, "status": "success"})";
  for (size_t cut = 0; cut < reply.size(); ++cut) {
    std::vector<ingest::StoredSeries> all;
    ingest::ReplyReader reader([&](const ingest::StoredSeries& series) { all.push_back(series); });
    ASSERT_TRUE(reader.add(reply.substr(0, cut)));
    EXPECT_FALSE(reader.finish());
    ASSERT_TRUE(reader.add(reply.substr(cut)) && reader.finish());
    ASSERT_EQ(all.size(), 2);
    EXPECT_EQ(all[0].label("pod"), "a}\"]\\");
    EXPECT_EQ(all[0].points, (std::vector{std::pair(1.5, 2.0)}));
    EXPECT_EQ(all[1].points, (std::vector{std::pair(4.0, 5000.0)}));
  }
}

}  // namespace
}  // namespace gpuwhy
