#include "app/serve/privacy.h"

#include "model/servers/server.h"
#include "model/summary.h"

namespace gpuwhy::app {
namespace {

void make_anonymous(EntityPtr& entity, const Access& access) {
  if (!entity || access.owns(entity->user)) return;
  if (entity->kind == EntityKind::Server) {
    Entity bare = *entity;
    bare.user.clear();
    // It may be a path from the command line.
    std::erase_if(bare.settings, [](const auto& setting) { return setting.first == name_of(ServerSetting::Model); });
    entity = share(std::move(bare));
    return;
  }
  // A metrics server tells whose a GPU is, and the name is then part of the allocation's id and may be its job's.
  const bool is_a_users = entity->kind == EntityKind::Allocation && !entity->user.empty();
  const bool is_a_server = entity->kind == EntityKind::Server;
  if (!is_a_users && !is_a_server && entity->kind != EntityKind::Process && entity->kind != EntityKind::Client) return;
  Entity bare = *entity;
  // A model's name comes from the command line, and is often a path in someone's home.
  std::erase_if(bare.settings, [](const auto& setting) { return setting.first == name_of(ServerSetting::Model); });
  if (bare.job.as<JobKey::User>() != nullptr && is_a_server) bare.job = JobKey(JobKey::User{"a user", bare.host});
  if (is_a_users) {
    bare.id = sprint("{}/given-to/{}", bare.gpu, bare.belongs_to.label());
    if (bare.belongs_to == Owner{}) bare.job = JobKey(JobKey::User{"a user", bare.host});
  }
  bare.user.clear();
  bare.command.clear();
  // A script gives its name to its process. PyTorch's name for a loader is only a role, on which verdicts rest.
  if (!is_a_server && bare.name != "pt_data_worker") bare.name.clear();
  entity = share(std::move(bare));
}

void make_anonymous(std::shared_ptr<const Summary>& summary, const Access& access) {
  if (!summary) return;
  Summary bare = *summary;
  for (KeptFinding& finding : bare.findings) {
    finding.facts.withhold_private();
    finding.where.clear();
    if (const auto* user = finding.job.as<JobKey::User>(); user != nullptr && !access.owns(user->name))
      finding.job = JobKey(JobKey::User{"a user", user->host});
    if (finding.wording) finding.wording = {finding.wording->summary};
  }
  for (UsageShare& usage : bare.usage) make_anonymous(usage.who, access);
  summary = std::make_shared<const Summary>(std::move(bare));
}

class AnonymousSource final : public WrappedSource {
 public:
  AnonymousSource(std::unique_ptr<Source> source, Access access)
      : WrappedSource(std::move(source)), access_(std::move(access)) {}

  std::vector<std::string> notes() const override {
    return {sprint("{} are withheld without the token, so a model server may look like any other job.",
                   access_.user.empty() ? "Command lines and user names" : "Other users' command lines and names")};
  }

  Result<std::optional<Sample>> next() override {
    auto sample = WrappedSource::next();
    if (!sample || !*sample) return sample;
    for (Observation& observation : (*sample)->observations) {
      observation.stacks.reset();  // their own too, since we may have read files that they cannot
      observation.kernels = {};
      make_anonymous(observation.entity, access_);
      make_anonymous(observation.summary, access_);
    }
    std::erase_if((*sample)->events, [](const Event& event) {
      return event.kind == EventKind::Note || event.kind == EventKind::OthersOnGpu ||
             event.kind == EventKind::JobFailure;
    });
    // The kernel's words name the process.
    for (Event& event : (*sample)->events) {
      if (event.kind == EventKind::DriverStalled || event.kind == EventKind::DriverCrashed) continue;
      event.text.resize(event.kind == EventKind::KernelFault ? event.text.find(' ') + 1 : 0);
    }
    return sample;
  }

 private:
  Access access_;
};

}  // namespace

// A fault stays for days, and quotes the kernel log, which most users may not read.
void withhold(Findings& findings, const Access& access) {
  for (Finding& finding : findings) {
    if (!access.all && (!access.running || finding.id == FindingId::GpuFault)) finding.facts.withhold_private();
    // `ps` shows anyone's command line, but not their code. These lines may be from any job that had the GPU.
    if (access.all) continue;
    finding.where.clear();
    finding.ranks.clear();
  }
}

// An alert has the words that it fired with, perhaps long ago, and may quote any process that was on its GPU.
void withhold(std::vector<publish::Alert>& alerts, const Access& access) {
  if (access.all) return;
  for (publish::Alert& alert : alerts) {
    alert.evidence = alert.advice = {};
    alert.facts.withhold_private();
    if (!access.owns(alert.user)) alert.user.clear();
    for (publish::AlertJob& job : alert.jobs) {
      if (!access.owns(job.user)) job = {.owner = job.owner, .pid = job.pid};
    }
  }
}

void withhold(std::vector<diagnose::GpuStatus>& gpus, const Access& access) {
  if (access.all || access.running) return;
  for (diagnose::GpuStatus& gpu : gpus) {
    withhold(gpu.instances, access);
    for (EntityPtr& allocation : gpu.allocations) make_anonymous(allocation, access);
    for (GpuProcess& gpu_process : gpu.processes) {
      make_anonymous(gpu_process.client, access);
      make_anonymous(gpu_process.process, access);
    }
  }
}

void withhold(std::vector<diagnose::ServerFigures>& servers, const Access& access) {
  if (access.all || access.running) return;
  for (diagnose::ServerFigures& figures : servers) make_anonymous(figures.server, access);
}

std::unique_ptr<Source> withheld(std::unique_ptr<Source> source, const Access& access) {
  return access.all ? std::move(source) : std::make_unique<AnonymousSource>(std::move(source), access);
}

publish::Families UserAliases::applied_to(publish::Families families) {
  for (publish::Family& family : families) {
    for (publish::Point& point : family.points) {
      if (!point.labels.has("user")) continue;
      publish::Labels labels = point.labels.all();
      for (auto& [name, value] : labels) {
        if (name == "user") value = sprint("user-{}", numbers_.try_emplace(value, numbers_.size() + 1).first->second);
      }
      point.labels = std::move(labels);
    }
  }
  return families;
}

}  // namespace gpuwhy::app
