#include "model/jobs/job_key.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <unordered_set>

#include "model/jobs/owner_job.h"

namespace gpuwhy {
namespace {

template <typename Kind>
void expect_text(const Kind& parts, const std::string& text) {
  EXPECT_EQ(JobKey(parts).text(), text);
  for (const std::string machine : {"", "node1"}) {
    const JobKey written = JobKey(parts).on_machine(machine);
    EXPECT_EQ(written.text(), machine.empty() ? text : "node1/" + text);
    const JobKey read = JobKey::parse(written.text());
    EXPECT_TRUE(read == written && read.machine() == machine) << text;
    EXPECT_TRUE(read.as<Kind>() != nullptr && *read.as<Kind>() == parts) << text;
  }
}

// Recordings and history hold these texts.
TEST(JobKey, EachKindIsWrittenAndReadBack) {
  expect_text(JobKey::Process{"pid:18200:5521"}, "pid:18200:5521");
  expect_text(JobKey::Rendezvous{"n1", "29500", "net:[4026531840]", "4711"},
              "rendezvous:n1:29500:net:[4026531840]:4711");
  expect_text(JobKey::Rendezvous{"fd00::5", "29500", "ml", ""}, "rendezvous:fd00::5:29500:ml:");
  expect_text(JobKey::Rendezvous{"", "29500", "", ""}, "rendezvous::29500::");
  expect_text(JobKey::Rendezvous{"n1", "29500", ""}, "rendezvous:n1:29500:");
  expect_text(JobKey::SlurmStep{"4711", "0"}, "slurm:4711.0");
  expect_text(JobKey::SlurmJob{"4711"}, "slurm 4711");
  expect_text(JobKey::SlurmJob{"4711", "batch"}, "slurm 4711.batch");
  expect_text(JobKey::KubernetesJob{"ml", "train"}, "job ml/train");
  expect_text(JobKey::KubernetesJob{"", "train"}, "job train");
  expect_text(JobKey::Pod{"ml", "notebook"}, "pod ml/notebook");
  expect_text(JobKey::Container{"docker", "3f2a9c1b7d4e"}, "docker 3f2a9c1b7d4e");
  expect_text(JobKey::User{"alice", "node1"}, "alice on node1");
  expect_text(JobKey::Named{"demo-job"}, "demo-job");
}

TEST(JobKey, AnyTextIsKeptAsItIs) {
  EXPECT_TRUE(rc::check([] {
    std::string text;
    for (const char* piece : *rc::gen::container<std::vector<const char*>>(rc::gen::element<const char*>(
             "/", ":", " ", ".", " on ", "a", "net", "pid", "pod", "job", "slurm", "rendezvous", "docker")))
      text += piece;
    RC_ASSERT(JobKey::parse(text).text() == text);
    RC_ASSERT(JobKey::parse(text).empty() == text.empty());
  }));
}

TEST(JobKey, IsComparedAndHashedByValue) {
  const JobKey slurm(JobKey::SlurmJob{"4711"});
  const std::unordered_set<JobKey> keys{
      slurm, JobKey::parse("slurm 4711"), slurm.on_machine("a"), {}, JobKey::parse("")};
  EXPECT_EQ(keys.size(), 3);
  EXPECT_TRUE(JobKey() < slurm && slurm < JobKey(JobKey::SlurmJob{"4712"}));
  EXPECT_TRUE(JobKey().on_machine("a").empty());
}

TEST(JobKey, AnOwnersJobSpansItsStepsAndPods) {
  EXPECT_EQ(job_of({.pod = "a", .slurm_job = "4711", .slurm_step = "2"}).text(), "slurm 4711");
  EXPECT_EQ(job_of({.pod = "train-worker-1", .pod_namespace = "ml"}).text(), "job ml/train");
  EXPECT_EQ(job_of({.pod = "vllm-0", .pod_namespace = "ml"}).text(), "pod ml/vllm-0");
  EXPECT_EQ(job_of({.container = "3f2a9c1b7d4e5555"}).text(), "container 3f2a9c1b7d4e");
  EXPECT_TRUE(job_of({}).empty());
}

TEST(JobKey, OnlyPodsThatAreNamedAsAJobsPartsAreJoined) {
  for (const char* pod : {"train-worker-12", "train-master-0", "train-3-x7k2p"}) EXPECT_EQ(job_of_pod(pod), "train");
  for (const char* pod : {"vllm-0", "api-5d8f7c9b6-x7k2p", "nightly-28391234-x7k2p", "llama-3-small", "worker-1"})
    EXPECT_EQ(job_of_pod(pod), "") << pod;
}

}  // namespace
}  // namespace gpuwhy
