#include "diagnose/resolve/watch_findings.h"
#include "sources/demo/demo.h"
#include "support.h"

// What a new row in findings.def must come with. The link checks its detector and its wording, and test_docs.py its
// entry in the docs.
namespace gpuwhy {
namespace {

// As `explain` gives them, or `serve` where only that can.
Findings findings_of_its_demo(const FindingInfo& row) {
  const auto demo = sources::open_demo(row.name);
  if (!demo) return {};
  if (row.horizon != Horizon::Watch) {
    const diagnose::Diagnosis diagnosis = diagnosis_of(**demo);
    EXPECT_TRUE(diagnosis.run.coverage().has(row.needs)) << row.name << " was found without what it is said to need";
    return diagnosis.findings;
  }
  diagnose::WatchFindings watch([](const Window& /*window*/) {});
  for (const Sample& sample : drain(**demo)) watch.add(sample);
  return watch.shown();
}

TEST(Catalogue, EveryFindingHasADemoOfItsNameThatShowsItWithFactsAndWords) {
  for (const FindingInfo& row : all_findings()) {
    const Findings findings = findings_of_its_demo(row);
    const auto found = std::ranges::find(findings, row.id, &Finding::id);
    ASSERT_NE(found, findings.end()) << "demo:" << row.name;
    const Wording words = view::wording_of(*found);
    EXPECT_FALSE(found->facts.all().empty() || words.summary.empty() || words.evidence.empty() || words.advice.empty())
        << row.name;
  }
}

// Stored facts may be missing, or of any type.
TEST(Catalogue, EveryCauseHasWordsWhateverItsFacts) {
  const std::vector<FactValue> values{std::optional<double>(), -1e300, 0, "text", FactValue::Numbers{1e300},
                                      FactValue::Texts{"text"}};
  for (const CauseInfo& cause : all_causes()) {
    for (const FactValue& value : values) {
      Finding finding{.id = cause.finding, .cause = cause.id};
      for (auto fact = Fact{}; fact != Fact::ReportedSeconds; fact = static_cast<Fact>(static_cast<int>(fact) + 1))
        finding.facts.set(fact, value);
      EXPECT_FALSE(view::wording_of(finding).summary.empty()) << full_name(cause.finding, cause.id);
    }
  }
}

TEST(Catalogue, NamesLeadBackToTheirRows) {
  for (const FindingInfo& row : all_findings()) EXPECT_EQ(finding_named(row.name), row.id);
  for (const CauseInfo& row : all_causes()) EXPECT_EQ(cause_named(row.finding, row.name), row.id) << row.name;
  for (int number = 0; number <= static_cast<int>(Fact::IsWithheld); ++number)
    EXPECT_EQ(fact_named(name_of(static_cast<Fact>(number))), static_cast<Fact>(number));
  EXPECT_EQ(cause_named(FindingId::Hang, "pcie"), Cause::None);
}

Finding first_finding_of(std::string_view demo) {
  return diagnosis_of(*sources::open_demo(demo).value()).findings.at(0);
}

TEST(Facts, GiveAScriptTheWorkersTheIdleShareAndTheAdvice) {
  const Facts facts = first_finding_of("input-starved").facts;
  EXPECT_EQ(facts.number(Fact::Workers), 2);
  EXPECT_EQ(facts.number(Fact::AdvisedWorkers), 8);
  EXPECT_NEAR(facts.number(Fact::IdleShare).value_or(0), 0.7, 0.01);
  EXPECT_FALSE(first_finding_of("cpu-quota").facts.has(Fact::AdvisedWorkers));
  EXPECT_EQ(first_finding_of("hang").facts.numbers(Fact::SuspectRanks), std::vector<double>{3});
}

TEST(Facts, OfBurstsLeaveOutThePauseAtTheEnd) {
  const auto bursts = [](sources::SimulatedGpu& gpu, int /*index*/, int second) {
    if (second % 100 >= 40) gpu = {.busy = 0, .memory_gib = 0, .command = ""};
  };
  const Facts facts = diagnosis_of({1, 600, bursts}).findings.at(0).facts;
  EXPECT_EQ(facts.text(Fact::Pattern), "bursts");
  EXPECT_NEAR(facts.number(Fact::BurstUtilization).value_or(0), 1, 0.01);
}

TEST(Facts, OfAStoredStretchDoNotSayWhetherItStillHolds) {
  const diagnose::Run run = diagnosis_of(*sources::open_demo("hang").value()).run;
  diagnose::FindingTally tally;
  tally.add({.facts = {{Fact::IsOngoing, true}, {Fact::Seconds, 60}}, .wording = Wording{"Hung."}}, 60);
  Findings findings;
  tally.report(run.gpus.front(), run, findings);
  EXPECT_FALSE(findings.at(0).facts.has(Fact::IsOngoing));
  EXPECT_EQ(findings[0].facts.number(Fact::Seconds), 60);
}

TEST(Facts, ThatWereNotMeasuredAreAbsentAndNotZero) {
  Facts facts{{Fact::Power, std::optional<double>()}, {Fact::Clock, NAN}, {Fact::User, ""}, {Fact::Workers, 0}};
  EXPECT_EQ(facts, (Facts{{Fact::Workers, 0}}));
  facts.set(Fact::Workers, std::optional<int>());
  EXPECT_TRUE(facts.all().empty());
}

TEST(Facts, ThatAreWithheldLeaveNoCommandOrUserAndTheSameSummary) {
  int with_a_command = 0;
  for (const char* demo : {"input-starved", "idle-held", "contention", "memory-leak", "out-of-memory", "unused-gpu"}) {
    Finding finding = first_finding_of(demo);
    const auto quotes_the_command = [&] {
      return std::ranges::any_of(finding.facts.all(), [&](const Facts::Entry& entry) {
        return contains(finding.facts.text(entry.fact) + join(finding.facts.texts(entry.fact), " "), "python");
      });
    };
    const std::string summary = view::wording_of(finding).summary;
    with_a_command += quotes_the_command() ? 1 : 0;
    finding.facts.withhold_private();
    const Wording words = view::wording_of(finding);
    EXPECT_FALSE(quotes_the_command() || finding.facts.has(Fact::User)) << demo;
    EXPECT_TRUE(words.summary == summary && words.evidence.empty() && words.advice.empty()) << demo;
  }
  EXPECT_EQ(with_a_command, 6);
}

}  // namespace
}  // namespace gpuwhy
