#include "view/top/process_list.h"

#include <set>
#include <tuple>

#include "base/sprint.h"
#include "base/text.h"

namespace gpuwhy::view {
namespace {

using Processes = std::vector<const BoardProcess*>;

// Amounts are negated, so that the largest come first.
std::pair<std::optional<double>, std::string> sort_value(const BoardProcess& process, const Board& board, SortKey key) {
  const Entity& entity = *process.entity;
  const auto most = [&](Metric metric) {
    const auto value = board.recent(entity.id, metric);
    return std::pair{value ? std::optional(-*value) : std::nullopt, std::string()};
  };
  const auto text = [](const std::string& value) {
    return std::pair{value.empty() ? std::nullopt : std::optional(0.0), lowercase(value)};
  };
  switch (key) {
    case SortKey::Gpu:
      return {process.gpus.empty() ? std::nullopt : process.gpus.front()->index, ""};
    case SortKey::GpuUse:
      return most(Metric::ClientUtilization);
    case SortKey::GpuMemory:
      return most(Metric::ClientMemory);
    case SortKey::Cpu:
      return most(Metric::ProcessCpu);
    case SortKey::HostMemory:
      return most(Metric::ProcessResident);
    case SortKey::User:
      return text(entity.user);
    case SortKey::Owner:
      return text(owner_text(entity));
    case SortKey::Age:
      return {entity.started ? std::optional(to_seconds(*entity.started)) : std::nullopt, ""};
    case SortKey::Command:
      return text(command_text(process));
    default:
      return {entity.pid, ""};
  }
}

// Those with no value come last either way.
void sort_processes(Processes& processes, const Board& board, const TopState& state) {
  std::map<const BoardProcess*, std::pair<std::optional<double>, std::string>> values;
  for (const BoardProcess* process : processes) values[process] = sort_value(*process, board, state.sort);
  std::ranges::stable_sort(processes, [&](const BoardProcess* one, const BoardProcess* other) {
    const auto& a = values[one];
    const auto& b = values[other];
    if (a.first.has_value() != b.first.has_value()) return a.first.has_value();
    return a == b ? one->entity->pid < other->entity->pid : (a < b) != state.reversed;
  });
}

bool matches(const BoardProcess& process, std::string_view filter) {
  const Entity& entity = *process.entity;
  std::string text =
      sprint("{} {} {} {} {}", entity.pid.value_or(0), entity.user, owner_text(entity), entity.name, entity.command);
  text = lowercase(text);
  return std::ranges::all_of(split_words(filter), [&](std::string_view word) {
    const auto index = word.starts_with("gpu") ? parse_integer(word.substr(3)) : std::nullopt;
    return index ? std::ranges::any_of(process.gpus, [&](const EntityPtr& gpu) { return gpu->index == *index; })
                 : contains(text, word);
  });
}

// A PID means something only on its own machine.
using HostAndPid = std::pair<std::string_view, int>;

class Tree {
 public:
  explicit Tree(const Processes& sorted) {
    std::set<HostAndPid> pids;
    for (const BoardProcess* process : sorted) {
      if (process->is_visible()) pids.emplace(process->entity->host, process->entity->pid.value_or(0));
    }
    for (const BoardProcess* process : sorted) {
      const std::string_view host = process->entity->host;
      const auto& ancestors = process->entity->ancestors;
      const auto parent = std::ranges::find_if(ancestors, [&](int pid) { return pids.contains({host, pid}); });
      (parent == ancestors.end() ? roots_ : children_[{host, *parent}]).push_back(process);
    }
  }

  // A process that matches brings all that descend from it.
  std::vector<ProcessLine> lines(std::string_view filter) {
    for (const BoardProcess* root : roots_) add(*root, "", "", filter);
    return std::move(lines_);
  }

 private:
  void add(const BoardProcess& process, const std::string& branch, const std::string& stem, std::string_view filter) {
    const bool shown = matches(process, filter);
    if (shown) lines_.push_back({&process, branch});
    const auto children = children_.extract(
        HostAndPid(process.entity->host, process.is_visible() ? process.entity->pid.value_or(0) : -1));
    if (!children) return;
    for (const BoardProcess* child : children.mapped()) {
      const bool last = child == children.mapped().back();
      shown ? add(*child, stem + (last ? "└─ " : "├─ "), stem + (last ? "   " : "│  "), "")
            : add(*child, "", "", filter);
    }
  }

  Processes roots_;
  std::map<HostAndPid, Processes> children_;
  std::vector<ProcessLine> lines_;
};

}  // namespace

std::vector<ProcessLine> process_lines(const Board& board, const TopState& state) {
  Processes processes;
  for (const BoardProcess& process : board.processes) {
    if (!state.shows(*process.entity)) continue;
    if (state.tree || !process.gpus.empty()) processes.push_back(&process);
  }
  sort_processes(processes, board, state);
  const std::string filter = lowercase(state.filter);
  if (state.tree) return Tree(processes).lines(filter);
  std::vector<ProcessLine> lines;
  for (const BoardProcess* process : processes) {
    if (filter.empty() || matches(*process, filter)) lines.push_back({process});
  }
  return lines;
}

std::vector<Item> process_items(const std::vector<ProcessLine>& lines) {
  std::vector<Item> items;
  items.reserve(lines.size());
  for (const ProcessLine& line : lines) items.push_back({Pane::ProcessList, line.process->entity->id});
  return items;
}

const BoardProcess* chosen_process(const Board& board, const TopState& state) {
  const auto found = std::ranges::find_if(board.processes, [&](const BoardProcess& process) {
    return state.cursor == Item{Pane::ProcessList, process.entity->id};
  });
  return found == board.processes.end() ? nullptr : &*found;
}

int chosen_pid(const Board& board, const TopState& state) {
  const BoardProcess* process = chosen_process(board, state);
  return process != nullptr && process->is_visible() ? process->entity->pid.value_or(0) : 0;
}

std::string owner_text(const Entity& process) {
  const std::string label = process.belongs_to.label();
  return process.rank ? sprint("{}{}rank {}", label, label.empty() ? "" : " ", *process.rank) : label;
}

std::string command_text(const BoardProcess& process) {
  const Entity& entity = *process.entity;
  const std::string& text = entity.command.empty() ? entity.name : entity.command;
  return text.empty() && !process.is_visible() ? "(not visible from here)" : text;
}

std::string_view name_of(SortKey key) {
  constexpr std::array kNames{"GPU", "GPU use", "GPU memory", "CPU", "host memory",
                              "PID", "user",    "job",        "age", "command"};
  static_assert(kNames.size() == static_cast<size_t>(SortKey::Count));
  return kNames[static_cast<size_t>(key)];
}

}  // namespace gpuwhy::view
