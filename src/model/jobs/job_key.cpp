#include "model/jobs/job_key.h"

#include <algorithm>
#include <utility>

#include "base/sprint.h"
#include "base/text.h"

namespace gpuwhy::inline model {
namespace {

std::string joined_if_both(const std::string& first, char separator, const std::string& second) {
  return first.empty() || second.empty() ? first + second : first + separator + second;
}

struct TextWriter {
  std::string operator()(const JobKey::Named& key) const { return key.name; }
  std::string operator()(const JobKey::Process& key) const { return key.id; }
  std::string operator()(const JobKey::Rendezvous& key) const {
    return sprint("rendezvous:{}:{}:{}{}", key.address, key.port, key.network,
                  key.slurm_job ? ':' + *key.slurm_job : "");
  }
  std::string operator()(const JobKey::SlurmStep& key) const { return sprint("slurm:{}.{}", key.job, key.step); }
  std::string operator()(const JobKey::SlurmJob& key) const {
    return "slurm " + joined_if_both(key.job, '.', key.step);
  }
  std::string operator()(const JobKey::KubernetesJob& key) const {
    return "job " + joined_if_both(key.pod_namespace, '/', key.name);
  }
  std::string operator()(const JobKey::Pod& key) const {
    return "pod " + joined_if_both(key.pod_namespace, '/', key.name);
  }
  std::string operator()(const JobKey::Container& key) const { return key.runtime + ' ' + key.id; }
  std::string operator()(const JobKey::User& key) const { return key.name + " on " + key.host; }
};

// The second is empty if there is no separator.
std::pair<std::string, std::string> split_at_first(std::string_view text, std::string_view separator) {
  const size_t at = text.find(separator);
  if (at == std::string_view::npos) return {std::string(text), ""};
  return {std::string(text.substr(0, at)), std::string(text.substr(at + separator.size()))};
}

// Removes the last field from `text`, and returns it.
std::string take_last(std::string_view& text, char separator) {
  const size_t at = text.rfind(separator);
  std::string last(at == std::string_view::npos ? text : text.substr(at + 1));
  text = text.substr(0, at == std::string_view::npos ? 0 : at);
  return last;
}

// From the end, since an IPv6 address has colons of its own. So has a network namespace, "net:[4026531840]".
JobKey::Rendezvous parse_rendezvous(std::string_view fields) {
  JobKey::Rendezvous key;
  if (std::ranges::count(fields, ':') > 2) key.slurm_job = take_last(fields, ':');
  key.network = take_last(fields, ':');
  if (fields.ends_with(":net")) key.network = take_last(fields, ':') + ':' + key.network;
  key.port = take_last(fields, ':');
  key.address = fields;
  return key;
}

JobKey::Parts parse_parts(std::string_view text) {
  if (const auto [scheme, rest] = split_at_first(text, ":"); !rest.empty()) {
    if (scheme == "pid") return JobKey::Process{std::string(text)};
    if (scheme == "rendezvous") return parse_rendezvous(rest);
    if (scheme == "slurm") {
      auto [job, step] = split_at_first(rest, ".");
      return JobKey::SlurmStep{std::move(job), std::move(step)};
    }
  }
  if (auto [user, host] = split_at_first(text, " on "); !host.empty())
    return JobKey::User{std::move(user), std::move(host)};
  const auto [word, rest] = split_at_first(text, " ");
  if (rest.empty() || contains(rest, " ")) return JobKey::Named{std::string(text)};
  if (word == "slurm") {
    auto [job, step] = split_at_first(rest, ".");
    return JobKey::SlurmJob{std::move(job), std::move(step)};
  }
  if (is_one_of(word, {"container", "docker", "podman", "containerd", "cri-o"})) return JobKey::Container{word, rest};
  std::string_view pod_namespace = rest;
  std::string name = take_last(pod_namespace, '/');
  if (word == "job") return JobKey::KubernetesJob{std::string(pod_namespace), std::move(name)};
  if (word == "pod") return JobKey::Pod{std::string(pod_namespace), std::move(name)};
  return JobKey::Named{std::string(text)};
}

}  // namespace

JobKey::JobKey(Parts parts, std::string machine) {
  std::string text = std::visit(TextWriter(), parts);
  if (text.empty()) return;
  if (!machine.empty()) text = machine + '/' + text;
  data_ = std::make_shared<const Data>(Data{std::move(parts), std::move(machine), std::move(text)});
}

JobKey JobKey::parse(std::string_view text) {
  if (text.empty()) return {};
  // Every kind has a space or a colon before any slash of its own.
  const size_t slash = text.substr(0, text.find_first_of(" :")).rfind('/');
  JobKey key = slash == std::string_view::npos
                   ? JobKey(parse_parts(text))
                   : JobKey(parse_parts(text.substr(slash + 1)), std::string(text.substr(0, slash)));
  return key.text() == text ? key : JobKey(Named{std::string(text)});
}

const std::string& JobKey::text() const {
  static const std::string none;
  return data_ ? data_->text : none;
}

JobKey JobKey::on_machine(const std::string& name) const {
  return data_ ? JobKey(data_->parts, joined_if_both(name, '/', data_->machine)) : JobKey();
}

}  // namespace gpuwhy::inline model
