#pragma once

#include <compare>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

namespace gpuwhy::inline model {

// Which job a process, an allocation or a finding belongs to: the same for the ranks of one job, and for nothing else.
// It is cheap to copy. Keys are equal and ordered as their texts are, so a replay groups GPUs as the live run did.
class JobKey {
 public:
  // "pid:18200:5521": a lone process, or the launcher that the ranks descend from.
  struct Process {
    std::string id;
    bool operator==(const Process&) const = default;
  };
  // "rendezvous:node1:29500:net:[4026531840]:4711": the ranks with one MASTER_ADDR and MASTER_PORT.
  struct Rendezvous {
    std::string address;
    std::string port;
    std::string network;                   // where the address has one meaning: a network or Kubernetes namespace
    std::optional<std::string> slurm_job;  // empty outside Slurm; none in a key that spans machines
    bool operator==(const Rendezvous&) const = default;
  };
  // "slurm:4711.0": the tasks of one srun.
  struct SlurmStep {
    std::string job;
    std::string step;
    bool operator==(const SlurmStep&) const = default;
  };
  // "slurm 4711", or "slurm 4711.0" for all that runs in one step's cgroup.
  struct SlurmJob {
    std::string job;
    std::string step;
    bool operator==(const SlurmJob&) const = default;
  };
  // "job ml/train": several pods.
  struct KubernetesJob {
    std::string pod_namespace;
    std::string name;
    bool operator==(const KubernetesJob&) const = default;
  };
  // "pod ml/notebook". Where the name cannot be read, the start of the UID stands in.
  struct Pod {
    std::string pod_namespace;
    std::string name;
    bool operator==(const Pod&) const = default;
  };
  // "docker 3f2a9c1b7d4e"
  struct Container {
    std::string runtime;  // "container" if it is not known
    std::string id;
    bool operator==(const Container&) const = default;
  };
  // "alice on node1": a metrics server knows no more of a process that no scheduler started.
  struct User {
    std::string name;
    std::string host;
    bool operator==(const User&) const = default;
  };
  // Any other text, such as a demo's "demo-job".
  struct Named {
    std::string name;
    bool operator==(const Named&) const = default;
  };

  using Parts = std::variant<Named, Process, Rendezvous, SlurmStep, SlurmJob, KubernetesJob, Pod, Container, User>;

  // No job, or none that is known.
  JobKey() = default;
  explicit JobKey(Parts parts, std::string machine = "");

  // Never fails: parse(text).text() is `text`, whatever that is.
  static JobKey parse(std::string_view text);

  // As users see it, and as recordings and history store it. Empty for no job.
  const std::string& text() const;

  bool empty() const { return data_ == nullptr; }

  // Null if it is of another kind.
  template <typename Kind>
  const Kind* as() const {
    return data_ ? std::get_if<Kind>(&data_->parts) : nullptr;
  }

  // Set among several machines, for a key that is unique only on its own: "node1/pid:18200:5521".
  std::string_view machine() const { return data_ ? data_->machine : std::string_view(); }
  JobKey on_machine(const std::string& name) const;

  bool operator==(const JobKey& other) const {
    return data_ == other.data_ || (data_ && other.data_ && data_->text == other.data_->text);
  }
  std::strong_ordering operator<=>(const JobKey& other) const { return text() <=> other.text(); }

 private:
  struct Data {
    Parts parts;
    std::string machine;
    std::string text;
  };

  std::shared_ptr<const Data> data_;
};

}  // namespace gpuwhy::inline model

template <>
struct std::hash<gpuwhy::JobKey> {
  size_t operator()(const gpuwhy::JobKey& key) const noexcept { return std::hash<std::string>()(key.text()); }
};
