// Making blocking calls from Python.
#pragma once

#include <pybind11/pybind11.h>

#include <future>
#include <stop_token>
#include <thread>

#include "absl/status/statusor.h"
#include "client/reports/outcome.h"

namespace tercet::python {

inline void Unwrap(const absl::Status& status) {
  if (status.ok()) return;
  const reports::Outcome outcome = reports::OutcomeOf(status);
  const char* name = outcome == reports::kRefused       ? "RefusedError"
                     : outcome == reports::kDenied      ? "DeniedError"
                     : outcome == reports::kFailedCheck ? "IntegrityError"
                                                        : "UnavailableError";
  // A message may quote bytes of a damaged file.
  const auto message = pybind11::reinterpret_steal<pybind11::object>(PyUnicode_DecodeUTF8(
      status.message().data(), static_cast<Py_ssize_t>(status.message().size()), "replace"));
  PyErr_SetObject(pybind11::module_::import("tercet._errors").attr(name).ptr(), message.ptr());
  throw pybind11::error_already_set();
}

template <typename T>
T Unwrap(absl::StatusOr<T> result) {
  Unwrap(result.status());
  return *std::move(result);
}

// Runs `call(stop_token)` on another thread, while this one releases the GIL and watches for
// Ctrl-C. A call that does not stop when asked is left to finish, so it must own all that it uses.
template <typename Call>
auto Interruptibly(Call call) {
  using std::chrono_literals::operator""ms;
  std::stop_source stop;
  std::packaged_task<decltype(call(stop.get_token()))(std::stop_token)> task(std::move(call));
  auto result = task.get_future();
  std::thread(std::move(task), stop.get_token()).detach();
  const auto finishes_within = [&](std::chrono::milliseconds time) {
    const pybind11::gil_scoped_release release;
    return result.wait_for(time) == std::future_status::ready;
  };
  while (!finishes_within(50ms)) {
    if (PyErr_CheckSignals() == 0) continue;
    stop.request_stop();
    finishes_within(1000ms);
    throw pybind11::error_already_set();
  }
  return Unwrap(result.get());
}

}  // namespace tercet::python
