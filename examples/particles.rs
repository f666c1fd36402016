//! Particles that arrive as structs, work as single-precision columns in another space, and grow.

use stridekit::{
    Device, DualView, Host, LayoutLeft, LayoutRight, MemSpace, Result, View, convert_copy,
};

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Particle {
    position: [f64; 3],
    mass: f64,
}

fn main() -> Result<()> {
    match Device::new(0) {
        Ok(gpu) => {
            println!("Running on {}.", gpu.name());
            run(&gpu)
        }
        Err(why) => {
            println!("Running on the host: {why}");
            run(&Host)
        }
    }
}

fn run<M: MemSpace>(space: &M) -> Result<()> {
    let (count, grown) = (1_000_000, 1_200_000);
    let particle = |[i]: [usize; 1]| Particle {
        position: [i as f64, 0.1 * i as f64, -1.0],
        mass: 1.0 + (i % 7) as f64,
    };
    let mut particles = View::<Particle, 1>::from_fn([count], particle)?.with_label("particles");

    // Structs of doubles on the host become columns of floats in `space`, in one pass.
    let mut positions = View::<f32, 2, LayoutLeft, M>::zeros_in([count, 3], space)?;
    convert_copy(&mut positions, &particles.field_components(|p| &p.position)?)?;

    // New particles start at (0, 0, 5).
    positions.resize([grown, 3])?;
    positions.subview_mut((count.., 2)).fill(5.0)?;

    // The masses are edited on both sides, and move only when the other side is next borrowed.
    let masses = particles.field(|p| &p.mass)?.copy_as(&Host)?;
    let mut masses = DualView::<f64, 1, LayoutRight, LayoutLeft, M>::new(masses, space)?;
    masses.resize([grown])?;
    masses.device_mut()?.subview_mut(count..).fill(0.5)?;
    masses.host_mut()?[[0]] = 100.0;

    particles.resize([grown])?;
    convert_copy(&mut particles.field_components_mut(|p| &p.position)?, &positions)?;
    stridekit::deep_copy(&mut particles.field_mut(|p| &p.mass)?, masses.device()?)?;

    for ([i], found) in particles.indexed_iter() {
        let expected = if i < count {
            particle([i])
        } else {
            Particle { position: [0.0, 0.0, 5.0], mass: 0.5 }
        };
        assert_eq!(found.position, expected.position.map(|x| x as f32 as f64));
        assert_eq!(found.mass, if i == 0 { 100.0 } else { expected.mass });
    }
    println!("All {grown} particles are right.");
    Ok(())
}
