#include "sources/dump_files.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <set>
#include <thread>

#include "base/text.h"
#include "ingest/flight_recorder/dump_names.h"
#include "ingest/flight_recorder/dump_reader.h"
#include "ingest/flight_recorder/dump_set.h"
#include "ingest/flight_recorder/pickle.h"
#include "ingest/trace/readers.h"
#include "os/file.h"
#include "os/signals.h"
#include "sources/plain_files.h"

namespace gpuwhy::sources {
namespace {

constexpr size_t kBytesToTellDump = size_t{1} << 15;
constexpr unsigned kMostDumpReaders = 8;

Result<std::unique_ptr<os::Input>> open_if_dump(const std::string& path) {
  auto input = open_plain_file(path);
  if (!input) return input;
  const auto start = (*input)->peek(kBytesToTellDump);
  if (!start) return fail(start.error());
  // A profiler's trace describes its process groups as a dump does.
  if (!ingest::looks_like_dump(*start) || ingest::trace::trace_format_of(*start) != ingest::trace::TraceFormat::None)
    return fail("it does not start like a dump");
  return input;
}

bool is_dump(const std::string& path) { return open_if_dump(path).has_value(); }

Result<CollectiveDump> read_whole(os::Input& input, ingest::DumpReader& reader) {
  const auto bytes = input.peek(ingest::PlainData::kLargestDocument + 1);
  if (!bytes) return fail(bytes.error());
  // What is unpacked from a damaged file may still parse, and be wrong.
  if (input.stream() && !input.stream()->notes().empty()) return fail("it could be unpacked only in part");
  return reader.read(*bytes);
}

ingest::DumpFile read_dump_file(const std::string& path, ingest::DumpReader& reader) {
  const auto input = open_if_dump(path);
  if (!input) return {path, fail(input.error()), false};
  ingest::DumpFile file{path, read_whole(**input, reader)};
  if (file.dump) file.dump->written = os::last_written(path);
  return file;
}

// Each reader holds one file at a time, so memory does not grow with their size together.
std::vector<ingest::DumpFile> read_dump_files(const std::vector<std::string>& paths) {
  std::vector<ingest::DumpFile> files(paths.size());
  std::atomic<size_t> next = 0;
  const auto read_some = [&] {
    ingest::DumpReader reader;
    for (size_t i = next++; i < paths.size() && !os::stop_requested(); i = next++)
      files[i] = read_dump_file(paths[i], reader);
  };
  std::vector<std::future<void>> others;
  for (size_t i = 1; i < std::min<size_t>({std::thread::hardware_concurrency(), kMostDumpReaders, paths.size()}); ++i)
    others.push_back(std::async(std::launch::async, read_some));
  read_some();
  for (std::future<void>& other : others) other.get();
  return files;
}

}  // namespace

std::vector<std::string> take_dump_paths(std::vector<std::string>& paths) {
  std::set<std::string> patterns;
  std::set<std::string> folders;
  for (const std::string& path : paths) {
    if (path != "-" && os::is_folder(path)) {
      if (!files_beside(path, is_dump).empty()) folders.insert(path);
    } else if (const std::string pattern = ingest::name_pattern(path); !patterns.contains(pattern) && is_dump(path)) {
      patterns.insert(pattern);
    }
  }
  std::vector<std::string> taken;
  std::erase_if(paths, [&](const std::string& path) {
    if (!folders.contains(path) && !(patterns.contains(ingest::name_pattern(path)) && os::path_exists(path)))
      return false;
    taken.push_back(path);
    return true;
  });
  return taken;
}

Result<std::unique_ptr<Source>> open_dumps(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths)
    std::ranges::move(os::is_folder(path) ? files_beside(path, is_dump) : std::vector{path}, std::back_inserter(files));
  std::vector<ingest::DumpFile> read = read_dump_files(files);
  if (os::stop_requested()) return fail("stopped before all the dumps were read");
  return ingest::open_dump_set(name_of_files(paths, files.size()), std::move(read));
}

bool may_be_dump(std::string_view start) { return ingest::looks_like_pickle(start) || ingest::looks_like_dump(start); }

Result<std::unique_ptr<Source>> open_dump(std::unique_ptr<os::Input> input) {
  ingest::DumpReader reader;
  std::vector<ingest::DumpFile> files;
  files.push_back({input->name(), read_whole(*input, reader)});
  // A shell names a pipe /dev/fd/63, and that is no rank.
  if (files.front().dump && os::file_size(input->name()) == 0)
    return fail(
        "{} is a flight-recorder dump, and only its file name says which rank wrote it. Pass the folder of dumps",
        input->name());
  return ingest::open_dump_set(input->name(), std::move(files));
}

}  // namespace gpuwhy::sources
