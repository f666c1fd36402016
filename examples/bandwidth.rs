//! Times `deep_copy` beside memcpy, and checks each result.
//!
//!     cargo run --release --example bandwidth
//!     cargo run --release --example bandwidth -- my_cases.csv --spaces host

use std::{error::Error, fs::File, process::ExitCode};

use bytemuck::Pod;
use clap::{Parser, ValueEnum};
use stridekit::{Device, Host, MemSpace, View};
use support::{BUILT_IN, Buffers, Case, Memcpy, Visit, geometric_mean, race, timed};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Times deep_copy beside memcpy, and checks each result.
#[derive(Parser)]
struct Options {
    /// Case files, or built-in sets: rank_by_layout, transposes, applications, everyday [default: applications]
    cases: Vec<String>,
    /// Also time this many random shapes of 50 to 200 MB
    #[arg(long, default_value_t = 0)]
    random: usize,
    /// The seed of the random shapes
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Only the cases whose name holds this text
    #[arg(long, default_value = "")]
    only: String,
    /// The copies to time [default: host and, with a GPU, device, upload and download]
    #[arg(long, value_delimiter = ',')]
    spaces: Vec<Route>,
    /// Timed runs of each case
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Print CSV instead of a table
    #[arg(long)]
    csv: bool,
    /// Print the chosen cases as a case file, and time nothing
    #[arg(long)]
    list: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Route {
    Host,
    /// Host, between buffers that come from a `Vec`
    Vec,
    Device,
    Upload,
    Download,
    PinnedUp,
    PinnedDown,
}

/// Seconds for the case's copy and for a flat one of as many bytes.
struct Times {
    ours: f64,
    flat: f64,
}

struct Bench {
    runs: usize,
    gpu: Option<Device>,
    #[cfg(feature = "cuda")]
    timer: Option<support::GpuTimer>,
}

struct Measure<'a> {
    bench: &'a Bench,
    case: &'a Case,
    routes: &'a [Route],
}

impl Visit for Measure<'_> {
    type Output = Result<(String, Vec<Times>)>;

    fn visit<T: Pod + Send + Sync>(self) -> Self::Output {
        let Measure { bench, case, routes } = self;
        // This also refuses a bad case before the oracle meets it.
        let strategy = Buffers::<T, _, _>::new(case, &Host, &Host)?.copy(0)?;
        let expected = case.expected();
        let times = routes.iter().map(|&route| bench.time::<T>(case, &expected, route));
        Ok((format!("{:?}", strategy.expect("asked for")), times.collect::<Result<_>>()?))
    }
}

impl Bench {
    fn time<T: Pod + Send + Sync>(
        &self,
        case: &Case,
        expected: &[u8],
        route: Route,
    ) -> Result<Times> {
        if let Route::Host | Route::Vec = route {
            let mut buffers = Buffers::<T, _, _>::new(case, &Host, &Host)?;
            for side in
                [&mut buffers.dst, &mut buffers.src].into_iter().filter(|_| route == Route::Vec)
            {
                *side = View::from_vec(side.extents(), side.as_slice().expect("flat").to_vec())?;
            }
            let mut memcpy = Memcpy::new(case.bytes());
            return self.by_clock(buffers, expected, |times| memcpy.run(times));
        }
        let gpu = self.gpu.as_ref().expect("opened for these routes");
        let pinned = gpu.pinned();
        match route {
            Route::Upload => {
                self.over_link::<T, _, _>(case, expected, (gpu, &Host), (gpu, &pinned))
            }
            Route::Download => {
                self.over_link::<T, _, _>(case, expected, (&Host, gpu), (&pinned, gpu))
            }
            Route::PinnedUp => {
                self.over_link::<T, _, _>(case, expected, (gpu, &pinned), (gpu, &pinned))
            }
            Route::PinnedDown => {
                self.over_link::<T, _, _>(case, expected, (&pinned, gpu), (&pinned, gpu))
            }
            _ => self.on_device(Buffers::<T, _, _>::new(case, gpu, gpu)?, expected),
        }
    }

    fn by_clock<T: Pod + Send + Sync>(
        &self,
        mut buffers: Buffers<T, impl MemSpace, impl MemSpace>,
        expected: &[u8],
        mut flat: impl FnMut(usize) -> f64,
    ) -> Result<Times> {
        buffers.copy(1)?;
        buffers.verify(expected)?;
        let mut ours = |times| timed(|| _ = buffers.copy(times).expect("it has worked once"));
        let best = race(self.runs, &mut [&mut ours, &mut flat]);
        Ok(Times { ours: best[0], flat: best[1] })
    }

    /// The baseline is a flat copy with pinned memory, which is one call to the driver.
    fn over_link<T: Pod + Send + Sync, D: MemSpace, S: MemSpace>(
        &self,
        case: &Case,
        expected: &[u8],
        (dst, src): (&D, &S),
        (flat_dst, flat_src): (&impl MemSpace, &impl MemSpace),
    ) -> Result<Times> {
        let mut to = support::Flat::<u8, _>::zeros_in([case.bytes()], flat_dst)?;
        let from = support::Flat::<u8, _>::zeros_in([case.bytes()], flat_src)?;
        let flat = |times| {
            timed(|| (0..times).for_each(|_| stridekit::deep_copy(&mut to, &from).unwrap()))
        };
        self.by_clock(Buffers::<T, D, S>::new(case, dst, src)?, expected, flat)
    }

    #[cfg(feature = "cuda")]
    fn on_device<T: Pod + Send + Sync>(
        &self,
        mut buffers: Buffers<T, Device, Device>,
        expected: &[u8],
    ) -> Result<Times> {
        let timer = self.timer.as_ref().expect("made with the GPU");
        buffers.copy(1)?;
        buffers.verify(expected)?;
        let ours = timer.time(|| _ = buffers.copy(1).expect("it has worked once"));
        Ok(Times { ours, flat: timer.time_memcpy(buffers.case.bytes()) })
    }

    #[cfg(not(feature = "cuda"))]
    fn on_device<T>(&self, _: Buffers<T, Device, Device>, _: &[u8]) -> Result<Times> {
        Err(stridekit::Error::CudaDisabled.into())
    }

    fn measure(&self, case: &Case, routes: &[Route]) -> Result<(String, Vec<Times>)> {
        let measured =
            support::for_element(case.element_size, Measure { bench: self, case, routes });
        measured.map_err(|error| format!("{}: {error}", case.name).into())
    }

    fn csv_rows(&self, case: &Case, routes: &[Route]) -> Result<()> {
        for (route, Times { ours, flat }) in routes.iter().zip(self.measure(case, routes)?.1) {
            println!(
                "{},{route:?},{},{:.3},{:.3}",
                case.name,
                case.bytes(),
                ours * 1e6,
                flat * 1e6
            );
        }
        Ok(())
    }

    fn table(&self, title: &str, cases: &[Case], routes: &[Route]) -> Result<()> {
        print!("\n{title:<26} {:>9} {:<8}", "MB", "strategy");
        routes.iter().for_each(|route| {
            print!(" | {:>13} {:>7} {:>5}", format!("{route:?} us"), "GB/s", "share")
        });
        println!();
        let mut shares = vec![Vec::new(); routes.len()];
        for case in cases {
            let (strategy, times) = self.measure(case, routes)?;
            print!("{:<26} {:>9.3} {strategy:<8}", case.name, case.bytes() as f64 / 1e6);
            for ((route, Times { ours, flat }), shares) in routes.iter().zip(times).zip(&mut shares)
            {
                let passes = if matches!(route, Route::Host | Route::Vec | Route::Device) {
                    2.0
                } else {
                    1.0
                };
                let rate = passes * case.bytes() as f64 / ours / 1e9;
                print!(" | {:>13.3} {rate:>7.1} {:>5.2}", ours * 1e6, flat / ours);
                shares.push(flat / ours);
            }
            println!();
        }
        print!("{:<45}", "geometric mean, and least");
        for shares in shares {
            let least = shares.iter().copied().fold(f64::INFINITY, f64::min);
            print!(" | {:>21.2} {least:>5.2}", geometric_mean(shares));
        }
        println!();
        Ok(())
    }
}

fn case_sets(options: &Options) -> Result<Vec<(String, Vec<Case>)>> {
    let default = ["applications".to_string()];
    let names =
        if options.cases.is_empty() && options.random == 0 { &default[..] } else { &options.cases };
    let mut sets = Vec::new();
    for name in names {
        let cases = match BUILT_IN.iter().any(|set| set.0 == name) {
            true => Ok(support::built_in(name)),
            false => {
                File::open(name).map_err(|error| error.to_string()).and_then(support::read_cases)
            }
        };
        sets.push((name.clone(), cases.map_err(|problem| format!("{name}: {problem}"))?));
    }
    sets.push(("random".into(), support::benchmark_cases(options.seed, options.random)));
    sets.iter_mut().for_each(|(_, cases)| cases.retain(|case| case.name.contains(&options.only)));
    sets.retain(|(_, cases)| !cases.is_empty());
    if sets.is_empty() { Err("no cases to time".into()) } else { Ok(sets) }
}

fn run(options: Options) -> Result<()> {
    let sets = case_sets(&options)?;
    let mut all_cases = sets.iter().flat_map(|(_, cases)| cases);
    if options.list {
        println!("{}", support::COLUMNS.join(","));
        all_cases.for_each(|case| println!("{}", case.to_row()));
        return Ok(());
    }
    let mut routes = options.spaces;
    let gpu = if routes.is_empty() {
        let gpu = Device::new(0).inspect_err(|error| eprintln!("Host only: {error}")).ok();
        routes = vec![Route::Host, Route::Device, Route::Upload, Route::Download];
        routes.truncate(if gpu.is_some() { 4 } else { 1 });
        gpu
    } else {
        let needs_gpu = routes.iter().any(|route| !matches!(route, Route::Host | Route::Vec));
        needs_gpu.then(|| Device::new(0)).transpose()?
    };
    let bench = Bench {
        runs: options.runs.into(),
        #[cfg(feature = "cuda")]
        timer: gpu.as_ref().map(|gpu| support::GpuTimer::new(gpu, options.runs.into())),
        gpu,
    };
    if options.csv {
        println!("name,route,bytes,us,flat_us");
        return all_cases.try_for_each(|case| bench.csv_rows(case, &routes));
    }
    let name = bench.gpu.as_ref().map_or("no GPU", Device::name);
    println!(
        "{} threads, {name}. Share is of memcpy's speed, or of a flat pinned transfer's.",
        rayon::current_num_threads()
    );
    println!("GB/s counts bytes read plus written within a space, and the payload between two.");
    sets.iter().try_for_each(|(title, cases)| bench.table(title, cases, &routes))
}

fn main() -> ExitCode {
    run(Options::parse()).map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
