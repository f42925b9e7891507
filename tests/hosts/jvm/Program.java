import java.util.Arrays;
import java.util.concurrent.CountDownLatch;
import jcuda.driver.Binding;

/** Each argument names a step. */
public final class Program {
    private static volatile Object garbage;

    public static void main(String[] steps) throws Exception {
        for (int i = 0; i < steps.length; i++) {
            switch (steps[i]) {
                case "correct" -> correct();
                case "bad-grid" -> Binding.launch(70_000, 0);
                case "leak" -> Binding.allocate(4 << 20); // never freed
                case "fault" -> fault();
                case "overlong-copies" -> copyWhileCollecting();
                case "daemon" -> launchForEver();
                case "worker" -> leakOnWorker();
                case "exit" -> System.exit(3);
                case "throw" -> throw new IllegalStateException("uncaught");
                case "wait" -> {
                    System.out.println(ProcessHandle.current().pid());
                    Thread.sleep(Long.MAX_VALUE);
                }
                case "fork" -> System.exit(fork(Arrays.copyOfRange(steps, i + 1, steps.length)));
                default -> throw new IllegalArgumentException(steps[i]);
            }
        }
    }

    static void correct() {
        long buffer = Binding.allocate(64);
        Binding.copy(buffer, new byte[64]);
        Binding.launch(1, 0);
        Binding.free(buffer);
        System.out.println(Binding.synchronize());
    }

    static void fault() {
        Binding.launch(1, 0);
        Binding.launch(1, 700);
        Binding.launch(1, 0);
        System.out.println(Binding.synchronize());
    }

    /** Each copy fails, so its stack is taken inside the critical region. */
    static void copyWhileCollecting() {
        long buffer = Binding.allocate(64);
        Thread collector = new Thread(() -> {
            for (int i = 0; i < 2000; i++) garbage = new byte[1 << 18];
        });
        collector.start();
        do {
            Binding.copy(buffer, new byte[65]);
        } while (collector.isAlive());
        Binding.free(buffer);
    }

    static void leakOnWorker() throws InterruptedException {
        Thread worker = new Thread(() -> Binding.allocate(8 << 20), "a worker with a long name");
        worker.start();
        worker.join();
    }

    static void launchForEver() throws InterruptedException {
        CountDownLatch running = new CountDownLatch(1);
        Thread worker = new Thread(() -> {
            while (true) {
                Binding.launch(1, 0);
                running.countDown();
            }
        });
        worker.setDaemon(true);
        worker.start();
        running.await();
    }

    /** As Maven and Gradle run tests: the parent never uses CUDA, and the child starts in another folder. */
    static int fork(String[] steps) throws Exception {
        ProcessBuilder child = new ProcessBuilder(System.getProperty("java.home") + "/bin/java",
                "-Djava.library.path=" + System.getProperty("java.library.path"),
                "-cp", System.getProperty("java.class.path"), "Program");
        child.command().addAll(Arrays.asList(steps));
        return child.directory(new java.io.File("module")).inheritIO().start().waitFor();
    }
}
