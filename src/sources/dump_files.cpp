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
#include "os/file.h"
#include "os/signals.h"
#include "sources/history_source.h"
#include "store/history/segments.h"
#include "store/unpack.h"

namespace gpuwhy::sources {
namespace {

constexpr size_t kBytesToTellDump = size_t{1} << 15;
constexpr unsigned kMostDumpReaders = 8;

// Only of a plain file: opening a pipe would wait for its writer or use it up, and PyTorch keeps one for each rank.
Result<std::unique_ptr<os::Input>> open_if_dump(const std::string& path) {
  if (path == "-" || os::file_size(path) == 0) return fail("it is empty");
  if (const auto readable = os::check_readable(path); !readable) return fail(readable.error());
  auto input = os::Input::open(path);
  if (input && store::is_packed((*input)->peek(16).value_or(""))) input = store::unpack(std::move(*input));
  if (!input) return input;
  const auto start = (*input)->peek(kBytesToTellDump);
  if (!start) return fail(start.error());
  if (!ingest::looks_like_dump(*start)) return fail("it does not start like a dump");
  return input;
}

bool is_dump(const std::string& path) { return open_if_dump(path).has_value(); }

std::vector<std::string> paths_in(const std::string& folder) {
  std::vector<std::string> paths = os::list_folder(folder);
  std::ranges::sort(paths);
  for (std::string& path : paths) path.insert(0, folder.ends_with('/') ? folder : folder + "/");
  return paths;
}

// Its own files, or else those of its folders, as when each machine's were copied to one. None if no dump is there.
std::vector<std::string> files_beside_dumps(const std::string& folder) {
  if (std::ranges::any_of(os::list_folder(history_folder_of(folder)), store::is_segment_name)) return {};
  std::vector<std::string> own;
  std::vector<std::string> folders;
  for (std::string& path : paths_in(folder)) (os::is_folder(path) ? folders : own).push_back(std::move(path));
  if (std::ranges::any_of(own, is_dump)) return own;
  std::vector<std::string> below;
  for (const std::string& inner : folders)
    std::ranges::copy_if(paths_in(inner), std::back_inserter(below), std::not_fn(os::is_folder));
  return std::ranges::any_of(below, is_dump) ? below : std::vector<std::string>();
}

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
      if (!files_beside_dumps(path).empty()) folders.insert(path);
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
    std::ranges::move(os::is_folder(path) ? files_beside_dumps(path) : std::vector{path}, std::back_inserter(files));
  std::vector<ingest::DumpFile> read = read_dump_files(files);
  if (os::stop_requested()) return fail("stopped before all the dumps were read");
  std::string name = paths.size() == 1 ? paths.front() : sprint("{} files", files.size());
  while (name.size() > 1 && name.ends_with('/')) name.pop_back();
  return ingest::open_dump_set(std::move(name), std::move(read));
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
