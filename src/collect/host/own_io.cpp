#include "collect/host/own_io.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwhy::collect {

OwnIoReader::OwnIoReader(const ProcFs& proc, int pid, bool expects_children)
    : process_file_(proc.path(pid, "io")),
      thread_file_(proc.path(pid, sprint("task/{}/io", pid))),
      expects_children_(expects_children) {}

std::optional<OwnIoReader::Bytes> OwnIoReader::bytes_in(KeptFile& file) {
  const std::string text = file.read().value_or("");
  const auto read = number_after(text, "read_bytes:");
  const auto written = number_after(text, "write_bytes:");
  return read && written ? std::optional(Bytes{*read, *written}) : std::nullopt;
}

void OwnIoReader::read(const ProcStat& stat, KeptFile& stat_file, Observation& observation, Time now) {
  const auto process = bytes_in(process_file_);
  if (!process) {
    const Absence why = process_file_.denied() ? Absence::Denied : Absence::Unsupported;
    observation.add_absent(Metric::ProcessRead, why, now);
    observation.add_absent(Metric::ProcessWritten, why, now);
    return;
  }
  if (process != process_) {
    const auto thread = expects_children_ || stat.reaped_faults > 0 ? bytes_in(thread_file_) : std::nullopt;
    // `stat` is read again, since a child may have been reaped between the two files.
    if (process_ && parse_proc_stat(stat_file.read().value_or("")).value_or(stat).reaped_faults != reaped_faults_) {
      const Bytes own =
          thread && thread_ ? Bytes{thread->read - thread_->read, thread->written - thread_->written} : Bytes{};
      of_children_.read += std::max(0.0, process->read - process_->read - own.read);
      of_children_.written += std::max(0.0, process->written - process_->written - own.written);
    }
    process_ = process;
    thread_ = thread;
  }
  reaped_faults_ = stat.reaped_faults;
  observation.add(Metric::ProcessRead, process->read - of_children_.read, now);
  observation.add(Metric::ProcessWritten, process->written - of_children_.written, now);
}

}  // namespace gpuwhy::collect
