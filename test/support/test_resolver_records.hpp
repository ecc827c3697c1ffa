#pragma once

// The records that test_resolver.hpp returns. Any file of a program that has that header may include this one.

#include <unistd.h>

#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <vector>

class test_resolver {
public:
    /// Never destroyed, since a look-up may be under way as the program exits.
    static test_resolver& instance() {
        static auto* const only = new test_resolver;
        return *only;
    }

    /// With no addresses, the name does not exist.
    void set(const std::string& name, std::vector<std::string> addresses) {
        const std::scoped_lock lock{mutex_};
        records_[name].addresses = std::move(addresses);
        records_[name].hangs_in_process = 0;
        changed_.notify_all();
    }

    /// Until the next `set`, and only in this process: a look-up in a child process returns.
    void hang(const std::string& name) {
        const std::scoped_lock lock{mutex_};
        records_[name].hangs_in_process = getpid();
    }

    int look_ups(const std::string& name) {
        const std::scoped_lock lock{mutex_};
        return records_[name].look_ups;
    }

    std::vector<std::string> answer(const std::string& name) {
        std::unique_lock lock{mutex_};
        record& asked = records_[name];
        ++asked.look_ups;
        changed_.wait(lock, [&] { return asked.hangs_in_process != getpid(); });
        return asked.addresses;
    }

private:
    struct record {
        std::vector<std::string> addresses;
        int look_ups = 0;
        pid_t hangs_in_process = 0;
    };

    std::mutex mutex_;
    std::condition_variable changed_;
    std::map<std::string, record> records_;
};
