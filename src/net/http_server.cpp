#include "net/http_server.h"

#include <utility>  // which Boost 1.74 forgets

#define BOOST_BEAST_USE_STD_STRING_VIEW
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <list>

#include "base/text.h"
#include "net/url.h"
#include "os/background.h"
#include "os/socket.h"
#include "os/user.h"

namespace gpuwhy::net {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr size_t kLargestRequest = size_t{16} << 10;
constexpr size_t kMostConnections = 256;
// Answers that their clients have not yet read count as our memory, and so does what the kernel holds of them.
constexpr size_t kMostUnsentBytes = size_t{24} << 20;
constexpr int kSendBuffer = 64 << 10;
constexpr int kMostSlowRequests = 8;
constexpr Duration kReadTimeout = 10s;
constexpr Duration kKeepAliveTimeout = 75s;  // so that a scrape each minute keeps its connection
constexpr Duration kWriteTimeout = 30s;

// Without the indirection of Asio's default executor, which also takes long to compile.
using Executor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<tcp, Executor>;
using Timer =
    asio::basic_waitable_timer<std::chrono::steady_clock, asio::wait_traits<std::chrono::steady_clock>, Executor>;

bool is_loopback(const asio::ip::address& ip) {
  const bool mapped = ip.is_v6() && ip.to_v6().is_v4_mapped();
  return mapped ? asio::ip::make_address_v4(asio::ip::v4_mapped, ip.to_v6()).is_loopback() : ip.is_loopback();
}

ServerResponse refusal(unsigned status, std::string_view why) {
  return {status, "text/plain; charset=utf-8", sprint("{}\n", why)};
}

// nginx adds no header unless it is told to, but speaks HTTP/1.0 as no browser or scraper does.
bool shows_signs_of_a_proxy(const http::request<http::empty_body>& head) {
  const auto is_a_proxys = [](const auto& field) {
    const std::string name = lowercase(field.name_string());
    return name.starts_with("x-forwarded-") || is_one_of(name, {"forwarded", "via", "x-real-ip"});
  };
  return head.version() < 11 || std::any_of(head.begin(), head.end(), is_a_proxys);
}

template <typename Work>
auto or_failure(const Work& work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::exception& problem) {
    return refusal(500, problem.what());
  }
}

class Connection;

// What the connections share. All but `slow_work` belongs to the thread that runs `io`.
struct Hub {
  HttpServer::Handler handler;
  std::list<Connection*> connections;  // the one that has had no request for longest first
  int slow_requests = 0;
  size_t unsent_bytes = 0;
  asio::io_context io{1};
  asio::io_context slow_work{1};
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Hub& hub, Socket socket)
      : hub_(hub),
        place_(hub.connections.insert(hub.connections.end(), this)),
        socket_(std::move(socket)),
        timer_(hub.io) {
    over_loopback_ = is_loopback(socket_.local_endpoint(ignored_).address());
    if (over_loopback_) user_ = os::user_at_other_end(socket_.native_handle());
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { close(); }

  void await_request(Duration timeout) {
    parser_.emplace();
    parser_->header_limit(kLargestRequest);
    set_timeout(timeout);
    parse();
  }

  void close() {
    if (!socket_.is_open()) return;
    ignored_ = socket_.close(ignored_);
    hub_.connections.erase(place_);
    count_as_unsent(0);
  }

 private:
  void count_as_unsent(size_t bytes) { hub_.unsent_bytes += bytes - std::exchange(unsent_, bytes); }

  // Those that have been slowest to read go first.
  void make_room_for_the_answer() {
    count_as_unsent(body_.capacity());
    for (auto next = hub_.connections.begin();
         hub_.unsent_bytes > kMostUnsentBytes && next != hub_.connections.end();) {
      Connection* other = *next++;
      if (other != this && other->unsent_ > 0) other->close();
    }
  }

  void set_timeout(Duration timeout) {
    timer_.expires_after(timeout);
    timer_.async_wait([weak = weak_from_this()](error_code cancelled) {
      if (const auto self = weak.lock(); self && !cancelled) self->close();
    });
  }

  void receive() {
    socket_.async_read_some(asio::buffer(chunk_), [self = shared_from_this()](error_code failed, size_t size) {
      if (failed || !self->socket_.is_open()) return;
      if (self->received_.empty() && !self->parser_->got_some()) self->set_timeout(kReadTimeout);
      self->received_.append(self->chunk_.data(), size);
      self->parse();
    });
  }

  void parse() {
    error_code problem = http::error::need_more;
    if (!received_.empty()) received_.erase(0, parser_->put(asio::buffer(received_), problem));
    if (problem == http::error::need_more || (!problem && !parser_->is_header_done())) return receive();
    keep_alive_ = false;
    if (problem == http::error::header_limit) return respond(refusal(431, "The request is too large."));
    if (problem && problem != http::error::body_limit) return respond(refusal(400, "That is not an HTTP request."));
    const auto& head = parser_->get();
    if (head.method() != http::verb::get && head.method() != http::verb::head)
      return respond({405, "text/plain", "Nothing here can be changed: use GET.\n", {{"Allow", "GET, HEAD"}}});
    if (!parser_->is_done()) return respond(refusal(413, "A request may have no body."));
    keep_alive_ = head.keep_alive() && head.version() >= 11;
    hub_.connections.splice(hub_.connections.end(), hub_.connections, place_);
    ServerReply reply = or_failure([&] { return hub_.handler(request()); });
    if (auto* response = std::get_if<ServerResponse>(&reply)) return respond(std::move(*response));
    run_on_worker(std::get<SlowResponse>(std::move(reply)));
  }

  ServerRequest request() {
    const auto& head = parser_->get();
    // What does not parse stays as it came, and so matches no route and no allowed host.
    const Url target = parse_url(head.target()).value_or(Url{.path = std::string(head.target())});
    const std::string host = lowercase(head[http::field::host]);
    return {.path = target.path,
            .query = parse_query(target.query),
            .host = parse_host_and_port(host).value_or(Url{.host = host}).host,
            .authorization = std::string(head[http::field::authorization]),
            .over_loopback = over_loopback_,
            .is_forwarded = shows_signs_of_a_proxy(head),
            .user = user_};
  }

  void run_on_worker(SlowResponse work) {
    if (hub_.slow_requests == kMostSlowRequests)
      return respond({503, "text/plain", "Too many history queries at once.\n", {{"Retry-After", "2"}}});
    ++hub_.slow_requests;
    timer_.cancel();
    asio::post(hub_.slow_work, [self = shared_from_this(), &hub = hub_, slow = std::move(work)]() mutable {
      // The connection goes back whole, so that it is never destroyed on this thread.
      asio::post(hub.io, [connection = std::move(self), response = or_failure(slow)]() mutable {
        --connection->hub_.slow_requests;
        connection->respond(std::move(response));
      });
    });
  }

  void respond(ServerResponse response) {
    if (!socket_.is_open()) return;
    head_ = sprint(
        "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nCache-Control: no-store\r\n"
        "X-Content-Type-Options: nosniff\r\n{}",
        response.status, http::obsolete_reason(http::int_to_status(response.status)), response.type,
        response.body.size(), keep_alive_ ? "" : "Connection: close\r\n");
    for (const auto& [name, value] : response.headers) head_ += sprint("{}: {}\r\n", name, value);
    head_ += "\r\n";
    body_ = parser_->get().method() == http::verb::head ? "" : std::move(response.body);
    make_room_for_the_answer();
    set_timeout(kWriteTimeout);
    asio::async_write(socket_, std::array{asio::buffer(head_), asio::buffer(body_)},
                      [self = shared_from_this()](error_code failed, size_t /*size*/) {
                        std::string().swap(self->body_);
                        self->count_as_unsent(0);
                        if (failed || !self->socket_.is_open()) return;
                        if (self->keep_alive_) return self->await_request(kKeepAliveTimeout);
                        self->ignored_ = self->socket_.shutdown(tcp::socket::shutdown_send, self->ignored_);
                        self->set_timeout(1s);
                        self->discard_the_rest();
                      });
  }

  // Closing with unread bytes resets the connection, and the client may then lose the answer.
  void discard_the_rest() {
    socket_.async_read_some(asio::buffer(chunk_), [self = shared_from_this()](error_code failed, size_t /*size*/) {
      if (!failed) self->discard_the_rest();
    });
  }

  Hub& hub_;
  std::list<Connection*>::iterator place_;  // while the socket is open
  Socket socket_;
  Timer timer_;
  std::array<char, 2048> chunk_{};
  std::string received_;
  std::optional<http::request_parser<http::empty_body>> parser_;
  bool keep_alive_ = false;
  std::string head_;
  std::string body_;
  size_t unsent_ = 0;
  bool over_loopback_ = false;
  std::optional<uint32_t> user_;
  error_code ignored_;
};

class Server final : public HttpServer {
 public:
  explicit Server(Handler handler) : hub_{std::move(handler)}, acceptor_(hub_.io), pause_(hub_.io) {}

  ~Server() override {
    hub_.io.stop();
    hub_.slow_work.stop();
  }

  Result<> start(const ListenAddress& address) {
    try {
      const tcp::endpoint endpoint(asio::ip::make_address(address.ip), address.port);
      acceptor_.open(endpoint.protocol());
      os::keep_from_children(acceptor_.native_handle());
      acceptor_.set_option(asio::socket_base::reuse_address(true));
      acceptor_.set_option(asio::socket_base::send_buffer_size(kSendBuffer));
      acceptor_.bind(endpoint);
      acceptor_.listen();
      address_ = {address.ip, acceptor_.local_endpoint().port()};
    } catch (const boost::system::system_error& problem) {
      return fail("cannot listen on {}: {}{}", address.url(), problem.code().message(),
                  problem.code() == asio::error::address_in_use ? ". Choose another port with --listen." : "");
    }
    accept();
    io_thread_.emplace([this](const std::atomic<bool>& /*stopping*/) { return run(hub_.io); });
    slow_thread_.emplace([this](const std::atomic<bool>& /*stopping*/) { return run(hub_.slow_work); });
    return {};
  }

  ListenAddress address() const override { return address_; }

 private:
  static Duration run(asio::io_context& context) {
    const auto busy = asio::make_work_guard(context);
    context.run();
    return 1h;
  }

  void accept() {
    acceptor_.async_accept(hub_.io, [this](error_code failed, Socket socket) {
      // Those who only hold connections open cannot keep a scrape out.
      if (!hub_.connections.empty() && (failed || hub_.connections.size() >= kMostConnections))
        hub_.connections.front()->close();
      if (failed) {
        pause_.expires_after(50ms);
        pause_.async_wait([this](error_code /*cancelled*/) { accept(); });
        return;
      }
      os::keep_from_children(socket.native_handle());
      failed = socket.set_option(tcp::no_delay(true), failed);
      std::make_shared<Connection>(hub_, std::move(socket))->await_request(kReadTimeout);
      accept();
    });
  }

  Hub hub_;
  asio::basic_socket_acceptor<tcp, Executor> acceptor_;
  Timer pause_;
  ListenAddress address_;
  std::optional<os::RepeatedWork> io_thread_;
  std::optional<os::RepeatedWork> slow_thread_;
};

}  // namespace

std::string ListenAddress::url() const { return sprint("http://{}:{}", with_brackets(ip), port); }

Result<ListenAddress> parse_listen_address(const std::string& text) {
  const size_t colon = text.rfind(':');
  const int64_t port = colon == std::string::npos ? -1 : parse_integer(text.substr(colon + 1)).value_or(-1);
  const std::string host = text.substr(0, colon);
  const std::string ip = host.empty() ? "0.0.0.0" : host == "localhost" ? "127.0.0.1" : without_brackets(host);
  error_code problem;
  asio::ip::make_address(ip, problem);
  if (port < 0 || port > 65535 || problem)
    return fail("'{}' is not an address and port, such as 127.0.0.1:9477, [::]:9477, or :9477 for all", text);
  return ListenAddress{ip, static_cast<uint16_t>(port)};
}

bool names_loopback(const std::string& host) {
  error_code problem;
  const auto ip = asio::ip::make_address(without_brackets(host), problem);
  return host == "localhost" || (!problem && is_loopback(ip));
}

Result<std::unique_ptr<HttpServer>> HttpServer::listen(const ListenAddress& address, Handler handler) {
  auto server = std::make_unique<Server>(std::move(handler));
  if (auto started = server->start(address); !started) return fail(started.error());
  return server;
}

}  // namespace gpuwhy::net
