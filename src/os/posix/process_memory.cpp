#include "os/posix/process_memory.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/sprint.h"

namespace gpuwhy::os {
namespace {

// It stays bound to the process that it was opened for, whoever gets the PID later.
class MemoryFile final : public ProcessMemory {
 public:
  explicit MemoryFile(UniqueFd file) : file_(std::move(file)) {}

  size_t read(uint64_t address, std::span<std::byte> into) override {
    const ssize_t count = pread(file_.get(), into.data(), into.size(), static_cast<off_t>(address));
    return count > 0 ? static_cast<size_t>(count) : 0;
  }

 private:
  UniqueFd file_;
};

UniqueFd open_memory_file(int pid) { return open_for_reading(sprint("/proc/{}/mem", pid)); }

std::unique_ptr<ProcessMemory> memory_in(UniqueFd file) {
  return file ? std::make_unique<MemoryFile>(std::move(file)) : nullptr;
}

// One byte, with room for one descriptor beside it.
struct Reply {
  char byte = 0;
  iovec part{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

bool send_descriptor(int socket, const UniqueFd& file) {
  Reply reply;
  cmsghdr* header = CMSG_FIRSTHDR(&reply.message);
  *header = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  const int fd = file.get();
  std::memcpy(CMSG_DATA(header), &fd, sizeof fd);
  if (!file) reply.message.msg_controllen = 0;
  return sendmsg(socket, &reply.message, MSG_NOSIGNAL) == 1;
}

UniqueFd receive_descriptor(int socket) {
  Reply reply;
  ssize_t count = -1;
  for (errno = EINTR; count < 0 && errno == EINTR;) count = recvmsg(socket, &reply.message, MSG_CMSG_CLOEXEC);
  const cmsghdr* header = count == 1 ? CMSG_FIRSTHDR(&reply.message) : nullptr;
  int fd = -1;
  if (header != nullptr) std::memcpy(&fd, CMSG_DATA(header), sizeof fd);
  return UniqueFd(fd);
}

}  // namespace

std::unique_ptr<ProcessMemory> open_process_memory(int pid) { return memory_in(open_memory_file(pid)); }

void serve_memory_files(const UniqueFd& socket) {
  for (int pid = 0; recv(socket.get(), &pid, sizeof pid, MSG_WAITALL) == sizeof pid;) {
    if (!send_descriptor(socket.get(), open_memory_file(pid))) return;
  }
}

std::unique_ptr<ProcessMemory> open_process_memory_through(int socket, int pid) {
  if (send(socket, &pid, sizeof pid, MSG_NOSIGNAL) != sizeof pid) return nullptr;
  return memory_in(receive_descriptor(socket));
}

}  // namespace gpuwhy::os
